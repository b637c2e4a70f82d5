#include "tebuild/environment/builder_image.hpp"

#include <fmt/core.h>

#include <future>

#include "tebuild/agent/held_log.hpp"
#include "tebuild/environment/obstacles.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::environment {
namespace {

constexpr std::uint64_t spare_disk = 1'000'000'000;
constexpr const char* change_row_or_image = "change the row or its `image`";

std::string python_in(const Packages& packages, PartRole role) {
  return packages.path_of(role) + "/bin/python3";
}

/// Whether the numbers that both give agree: 2.11 and 2.11.0+cu130 do, as do 12.9.1 and 12.9.
bool same_release(const std::string& one, const std::string& other) {
  const std::string first = packaging::leading_numbers(one, 3);
  const std::string second = packaging::leading_numbers(other, 3);
  if (first.empty() || second.empty()) return one == other;
  return packaging::has_version_prefix(first, second) || packaging::has_version_prefix(second, first);
}

void compare_with_row(const model::Tuple& row, const std::string& key, const std::string& found,
                      const std::string& what, const std::string& fix) {
  if (!row.has(key) || found.empty() || same_release(row.get(key), found)) return;
  throw agent::Failure(agent::Cause::input,
                       fmt::format("the row says {} {}, but {} {}", key, row.get(key), what, found), fix);
}

}  // namespace

void check_framework(const model::Target& target, model::Variables answers, const std::string& owner,
                     const std::string& fix) {
  const std::string& name = target.framework().name;
  const std::string described = fmt::format("{}'s {} {}", owner, name, answers["version"]);
  compare_with_row(target.values, name, answers["version"], owner + " has", change_row_or_image);
  compare_with_row(target.values, "cuda", answers["cuda"], described + " was built for CUDA", fix);
  compare_with_row(target.values, "cxx11_abi", answers["cxx11_abi"], described + " has",
                   "change the row's `cxx11_abi`, or leave it out");
}

container::ImageInfo foundation(const ImageInputs& inputs, BuildHost& host, agent::TaskLog& log) {
  return inputs.own_image().empty() ? host.images().base(inputs.container_arch(), log)
                                    : host.images().named(inputs.own_image(), inputs.arch, log);
}

std::string agent_python(const ImageInputs& inputs, const Packages& packages, model::Arch container_arch) {
  return python_in(packages, container_arch == inputs.arch ? PartRole::python : PartRole::native_python);
}

agent::TargetPython target_python(const ImageInputs& inputs, const Packages& packages,
                                  model::Arch container_arch) {
  agent::TargetPython python{
      .arch = inputs.arch,
      .python = inputs.target.python(),
      .python_program = python_in(packages, PartRole::python),
      .emulator = container_arch == inputs.arch ? "" : packages.path_of(PartRole::emulator)};
  if (inputs.survey && !inputs.survey->python_program.empty()) {
    python.python_program = inputs.survey->python_program;
    python.image_site = inputs.survey->site;
  }
  return python;
}

agent::InstallResult install_parts(std::vector<Part>& parts, const ImageInputs& inputs,
                                   const Packages& packages, BuildHost& host, agent::TaskLog& log) {
  agent::InstallRequest request;
  for (const Part& part : parts) {
    std::string& python = request.parts.emplace_back(request_for(part)).python;
    if (python.empty() && part.source == PartSource::pypi) python = inputs.target.python();
  }
  request.native_python = agent_python(inputs, packages, inputs.engine_arch);
  request.target = target_python(inputs, packages, inputs.engine_arch);
  // The installer's container has no program of a row's own image.
  request.target.python_program = python_in(packages, PartRole::python);
  request.spare_size = spare_disk;
  agent::InstallResult result;
  try {
    result = host.download(request, log);
  } catch (const agent::Failure& failure) {
    if (failure.unbuilt_sdist.empty()) throw;
    if (inputs.arch != inputs.engine_arch) {
      throw failure.reworded(
          failure.what(),
          fmt::format(
              "tebuild compiles a requirement only on its own arch: give --remote an {} engine, or name "
              "an index that has its wheel in PIP_EXTRA_INDEX_URL",
              inputs.arch));
    }
    log.progress(
        fmt::format("compiling {}, which has no wheel for this row", printable(failure.unbuilt_sdist)));
    result = host.install_with_compiler(request, log);
  }
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i].path = result.parts.at(i).path;
  return result;
}

agent::ImageSurvey survey_image(const ImageInputs& inputs, const Packages& packages, BuildHost& host,
                                agent::TaskLog& log) {
  const model::Target& target = inputs.target;
  if (const auto obstacle = judge_python(target.python()))
    throw agent::Failure(agent::Cause::input, obstacle->message, obstacle->fix);
  const agent::Sandbox sandbox{.container = {.image = foundation(inputs, host, log).id,
                                             .arch = inputs.arch,
                                             .mounts = {packages_mount()}},
                               .python = agent_python(inputs, packages, inputs.arch)};
  std::vector<Part> python = {*packages.find(PartRole::python)};
  install_parts(python, inputs, packages, host, log);
  agent::ImageSurvey survey = host.runner().run(
      agent::SurveyRequest{target.python(), {target.framework().module, target.framework().probe}}, sandbox,
      log);
  if (!target.cuda().empty())
    compare_with_row(target.values, "cuda", survey.cuda, "the nvcc of its image is", change_row_or_image);
  check_framework(target, survey.framework, "its image", change_row_or_image);
  return survey;
}

BuilderImage install_image(const ImageInputs& inputs, Packages& packages, BuildHost& host,
                           agent::TaskLog& log) {
  BuilderImage image;
  image.name = foundation(inputs, host, log).id;
  host.machine(log);  // makes the installer's image, which would else wait for the layers
  // Debian's packages and the parts each take a new machine about a minute, so they install side by side.
  agent::HeldLog held;
  std::future<std::string> layered = std::async(std::launch::async, [&] {
    return inputs.own_image().empty() ? host.images().stack(packages.layers, inputs.container_arch(), held)
                                      : image.name;
  });
  agent::InstallResult installed;
  std::exception_ptr failure;
  try {
    installed = install_parts(packages.parts, inputs, packages, host, log);
  } catch (const Error&) {
    failure = std::current_exception();
  }
  held.release(log);
  image.name = layered.get();
  if (failure) std::rethrow_exception(failure);
  for (std::size_t i = 0; i < packages.parts.size(); ++i)
    image.parts[packages.parts[i].name()] = installed.parts[i];
  if (const Part* framework = packages.find(PartRole::framework)) {
    image.framework = image.parts.at(framework->name()).framework;
    check_framework(inputs.target, image.framework, "the index",
                    "change the row's `cuda`, or name an index that has this build with `torch_index`");
  } else if (inputs.survey) {
    image.framework = inputs.survey->framework;
  }
  return image;
}

}  // namespace tebuild::environment
