#include "tebuild/verify/gpu_load.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "tebuild/model/test_records.hpp"
#include "tebuild/sys/cuda_driver.hpp"
#include "tebuild/wheel/gpus.hpp"
#include "tebuild/wheel/kernels.hpp"
#include "tebuild/wheel/report.hpp"

namespace tebuild::verify {
namespace {

using binary::GpuTarget;

constexpr const char* newer_ptx = "CUDA_ERROR_UNSUPPORTED_PTX_VERSION";

/// Gives the images of one wheel to the driver, and compares its answers with `inspect`'s table.
class ImageLoader {
 public:
  ImageLoader(const TestedWheel& tested, const sys::GpuContext& context,
              const std::function<void(const std::string&)>& log, GpuLoad& result)
      : tested_(tested),
        context_(context),
        log_(log),
        result_(result),
        report_(tested.file.filename(), tested.waive) {}

  void run() {
    const wheel::Archive archive(tested_.file);
    const wheel::Scan scan = wheel::scan_wheel(archive, {});
    const wheel::Kernels kernels =
        wheel::read_kernels(archive, scan, [this](const wheel::UnpackedImage& image) { offer(image); });
    link_inputs();
    report_.add(kernels.findings);
    for (const wheel::KernelGroup& group : kernels.groups) judge(group);
    for (const wheel::Binary& one : scan.binaries) judge_runtime(one);
    const auto has_code = [&](const wheel::KernelGroup& group) { return group.target_on(sm_).has_value(); };
    if (!kernels.groups.empty() && std::ranges::none_of(kernels.groups, has_code)) refuse_wheel(scan);
    for (const Diagnostic& finding : report_.findings()) result_.findings.push_back(finding);
  }

 private:
  using Place = std::pair<std::string, GpuTarget>;  // a binary and a target
  struct LinkInput {
    GpuTarget target;
    std::string ptx;
    Strings kernels;
  };

  static bool is_relocatable_cubin(std::string_view image) {
    return image.starts_with(binary::elf_magic) && image.size() > EI_NIDENT && image[EI_NIDENT] == ET_REL;
  }

  void offer(const wheel::UnpackedImage& image) {
    if (image.member != member_) link_inputs();
    member_ = image.member;
    const GpuTarget& target = image.header.target;
    Strings names;
    for (const binary::Kernel& kernel : image.kernels) names.emplace_back(kernel.name);
    ++result_.images;
    if (image.is_link_input) {
      // Of each object, CUDA links the latest PTX that the GPU can take.
      LinkInput& chosen = inputs_[image.header.container];
      if (wheel::runs_on(target, sm_) && (chosen.ptx.empty() || chosen.target < target))
        chosen = {target, std::string(image.bytes), names};
      return;
    }
    const sys::LoadAnswer answer = context_.load(image.bytes, names);
    note(target, names, answer, is_relocatable_cubin(image.bytes));
  }

  void link_inputs() {
    std::erase_if(inputs_, [](const auto& entry) { return entry.second.ptx.empty(); });
    if (inputs_.empty()) return;
    Strings texts, names;
    for (auto& [container, input] : inputs_) {
      texts.push_back(std::move(input.ptx));
      names.insert(names.end(), input.kernels.begin(), input.kernels.end());
    }
    const sys::LoadAnswer answer = context_.link_and_load(texts, names);
    for (const auto& [container, input] : inputs_) note(input.target, input.kernels, answer, false);
    inputs_.clear();
  }

  void note(const GpuTarget& target, const Strings& kernels, const sys::LoadAnswer& answer,
            bool is_relocatable) {
    const bool is_loaded = answer.refusal.empty();
    const std::string said =
        answer.refusal + (answer.log.empty() ? "" : ": " + split(answer.log, '\n').front());
    log_(fmt::format("{} {}, {}: {}", printable(member_->path), to_string(target),
                     counted(kernels.size(), "kernel"), is_loaded ? "loaded" : printable(said)));
    result_.loaded_images += is_loaded ? 1 : 0;
    const bool is_expected = wheel::runs_on(target, sm_);
    if (is_loaded && !is_expected && !kernels.empty()) {
      report_.add(
          "gpu-table",
          fmt::format("the driver loads the {} code of {} on sm_{}, though `inspect` says that it cannot",
                      to_string(target), member_->path, sm_),
          {}, {to_string(target), member_->path});
    }
    if (!is_loaded && !is_expected && other_gpus_answer_.empty()) other_gpus_answer_ = answer.refusal;
    // The users of an object or a static library link it with code that the wheel need not have.
    const bool is_unfinished = !member_->is_library() && !member_->is_program() &&
                               (is_relocatable || contains(answer.log, "Unresolved extern") ||
                                contains(answer.log, "Undefined reference"));
    const std::set<std::string_view> own(kernels.begin(), kernels.end());
    for (const std::string& kernel : is_expected ? answer.refused : Strings()) {
      if (own.contains(kernel)) refusals_[{member_->path, target}][kernel] = is_unfinished ? "" : said;
    }
  }

  void refuse(const std::string& binary, const std::string& kernel, const std::string& cause,
              const std::string& message, const std::string& fix, Severity at_most = Severity::error) {
    report_.add(matches_any(tested_.optional, binary) ? Severity::note : at_most, "gpu-refused", message, fix,
                {cause, binary, kernel});
  }

  /// Returns the driver's answer if it refused this kernel, and "" for code that is still to be linked.
  const std::string* refusal_of(const std::string& binary, const GpuTarget& target,
                                const std::string& kernel) const {
    const auto place = refusals_.find({binary, target});
    return place != refusals_.end() && place->second.contains(kernel) ? &place->second.at(kernel) : nullptr;
  }

  void judge(const wheel::KernelGroup& group) {
    const std::optional<GpuTarget> chosen = group.target_on(sm_);
    if (!chosen) {
      result_.missing += group.names.size();
      return;
    }
    for (const std::string& kernel : group.names) {
      const std::string* refusal = refusal_of(group.binary, *chosen, kernel);
      ++(refusal != nullptr                      ? (refusal->empty() ? result_.not_tried : result_.refused)
         : chosen->kind == GpuTarget::Kind::sass ? result_.native
                                                 : result_.from_ptx);
      result_.hollow += refusal == nullptr && group.is_hollow.at(*chosen) ? 1 : 0;
      for (const auto& [target, is_hollow] : group.is_hollow)
        judge_kernel(group.binary, kernel, target, target == *chosen);
    }
  }

  /// Code that this GPU does not use is there for other ones, and a newer driver may be all that it needs.
  void judge_kernel(const std::string& binary, const std::string& kernel, const GpuTarget& target,
                    bool is_chosen) {
    const std::string* refusal = refusal_of(binary, target, kernel);
    if (refusal == nullptr || refusal->empty()) return;
    const bool is_too_new = refusal->starts_with(newer_ptx);
    if (is_too_new && !is_chosen) return;
    const std::string message =
        fmt::format("the driver refuses the {} code of {} in {}{}: {}", to_string(target), kernel, binary,
                    is_chosen ? "" : ", which this GPU does not need", *refusal);
    if (is_too_new) result_.mismatch = "its PTX is newer than the driver " + sys::cuda_driver().description();
    refuse(
        binary, kernel, to_string(target) + *refusal, message,
        is_too_new
            ? fmt::format("add {} to `sm`, or use a driver as new as the nvcc that built it", sm_)
            : "`tebuild inspect --kernels` lists the wheel's code, and the log has each answer of the driver",
        is_chosen ? Severity::error : Severity::warning);
  }

  /// A driver may load the code of a later CUDA, whose runtime then refuses to start on it.
  void judge_runtime(const wheel::Binary& one) {
    const sys::CudaDriver& driver = sys::cuda_driver();
    const unsigned major = wheel::cuda_major_of(one);
    if (!wheel::has_kernels(one.gpu) || major <= driver.cuda / 1000) return;
    result_.mismatch = fmt::format("the driver {} is too old for CUDA {}", driver.description(), major);
    refuse(one.path, "", "runtime", fmt::format("{}, which {} was built with", result_.mismatch, one.path),
           "use a newer driver; `tebuild inspect` gives the oldest one");
  }

  void refuse_wheel(const wheel::Scan& scan) {
    Strings targets;
    for (const auto& [target, images] : scan.gpu_code().targets) {
      if (images.has_kernels) targets.push_back(to_string(target));
    }
    result_.mismatch =
        fmt::format("{} has no code for sm_{}, only {}", tested_.package, sm_, join(targets, ", "));
    report_.add(
        "gpu-refused",
        result_.mismatch + (other_gpus_answer_.empty() ? "" : "; the driver answers " + other_gpus_answer_),
        fmt::format("test it on a GPU that it is built for, or add {} to `sm`", sm_));
  }

  const TestedWheel& tested_;
  const sys::GpuContext& context_;
  const std::function<void(const std::string&)>& log_;
  GpuLoad& result_;
  wheel::Report report_;
  unsigned sm_ = sys::cuda_driver().devices.at(0).sm;
  const wheel::Binary* member_ = nullptr;
  std::map<std::uint64_t, LinkInput> inputs_;  // of that member, by container
  std::map<Place, std::map<std::string, std::string>>
      refusals_;  // by kernel, where the table says that it runs
  std::string other_gpus_answer_;
};

}  // namespace

model::TestedGpu gpu_of_this_machine() {
  const sys::CudaDriver& driver = sys::cuda_driver();
  const sys::GpuDevice& device = driver.devices.at(0);
  return {driver.is_stand_in ? "" : device.name, device.sm, driver.description(), driver.is_stand_in};
}

model::Check GpuLoad::check() const {
  if (native + from_ptx + refused + missing + not_tried == 0)
    return {gpu_load_check, model::CheckResult::skipped, "the wheel has no kernels"};
  const model::TestedGpu gpu = gpu_of_this_machine();
  std::string detail = fmt::format("{} loaded {} of {}, and resolved {}: {} native, {} compiled from PTX",
                                   model::describe(gpu), loaded_images, counted(images, "image"),
                                   counted(native + from_ptx, "kernel"), native, from_ptx);
  const auto add = [&](std::uint64_t count, const char* what) {
    if (count > 0) detail += fmt::format("; {} {}", count, what);
  };
  add(hollow, "of them hollow");
  add(refused, "refused");
  add(missing, "more without code for this GPU");
  add(not_tried, "more not tried, which only a linker can complete");
  // With no kernel resolved, this is not the GPU test that a runner owes.
  if (native + from_ptx == 0) return {gpu_load_check, model::CheckResult::skipped, detail};
  return {gpu_load_check, gpu.stand_in ? model::CheckResult::unverified : model::CheckResult::passed, detail};
}

GpuLoad load_on_gpu(const std::vector<TestedWheel>& wheels,
                    const std::function<void(const std::string&)>& log) {
  const sys::GpuContext context;
  GpuLoad result;
  for (const TestedWheel& tested : wheels) ImageLoader(tested, context, log, result).run();
  return result;
}

}  // namespace tebuild::verify
