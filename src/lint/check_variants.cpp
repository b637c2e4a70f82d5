#include <fmt/core.h>

#include <map>

#include "tebuild/lint/checks.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/wheel/gpus.hpp"
#include "tebuild/wheel/variant_properties.hpp"

namespace tebuild::lint {
namespace {

void check_variant_gpus(const model::Target& target, const std::string& label, config::Findings& findings) {
  const Location& where = target.recipe->place_of("variant");
  const bool is_null = label == wheel::null_label;
  if (is_null ? !target.sm().empty() : target.values.get("cuda") == "cpu") {
    return findings.add(
        Severity::error, where, "variant-sm",
        is_null ? fmt::format("the label null means every machine, and {} has GPU code", target.id)
                : fmt::format("{} has no CUDA, so no property describes the variant {}", target.id, label),
        "keep the label null, in quotes, for the rows without CUDA, or leave those plain");
  }
  binary::GpuCode code;
  for (const model::Sm& sm : target.sm()) code.targets[wheel::sass_for(sm)].has_kernels = true;
  for (const model::Sm& sm : target.ptx())
    code.targets[{binary::GpuTarget::Kind::ptx, sm.number, sm.suffix}].has_kernels = true;
  // A row without an arch is judged by its build, if that turns out to be for ARM.
  const std::string arch = target.values.has("arch") ? target.values.get("arch") : "x86_64";
  for (const model::Sm& sm : target.sm()) {
    const std::string why = wheel::why_unspellable(code, sm.number, arch);
    if (why.empty()) continue;
    return findings.add(
        Severity::error, where, "variant-sm", target.id + ": " + why,
        "add that GPU to its `sm`, or leave it plain with `variant: \"\"` under `overrides:`");
  }
}

}  // namespace

void check_variants(const matrix::Expansion& expansion, const Positions& targets,
                    config::Findings& findings) {
  const model::Project& project = expansion.file->project;
  std::map<Strings, const model::Target*> first_with_label;
  std::map<Strings, const model::Target*> first_for_machine;
  for (const std::size_t position : targets) {
    const model::Target& target = expansion.targets()[position];
    const std::string label = model::variant_label(project, target);
    if (label.empty() || !target.recipe->prebuilt.empty()) continue;
    check_variant_gpus(target, label, findings);
    const auto local_version_of = [&](const model::Target& row) {
      return model::expand_loosely(row.recipe->local_version, project, row);
    };
    const std::string package = target.recipe->package.empty()
                                    ? target.recipe->name
                                    : model::expand_loosely(target.recipe->package, project, target);
    const std::string cuda = packaging::major_version(target.cuda());

    const model::Target& namesake =
        *first_with_label.emplace(Strings{package, local_version_of(target), label}, &target).first->second;
    const bool has_other_gpus = namesake.values.get("sm") != target.values.get("sm");
    if (has_other_gpus || packaging::major_version(namesake.cuda()) != cuda) {
      findings.add(Severity::error, target.recipe->place_of("variant"), "variant-meaning",
                   fmt::format("{} and {} have the label {}, but differ in {}", namesake.id, target.id, label,
                               has_other_gpus ? "sm" : "cuda"),
                   fmt::format("a label has one meaning within a version: put {} in `variant`",
                               has_other_gpus ? "{sm}" : "{cuda_major}"));
    }
    const Strings machine = {package,
                             target.values.get("python"),
                             target.framework_version(),
                             target.cuda(),
                             target.values.get("arch"),
                             target.values.get("image"),
                             target.values.get("cxx11_abi")};
    const model::Target& rival = *first_for_machine.emplace(machine, &target).first->second;
    if (model::variant_label(project, rival) != label &&
        local_version_of(rival) != local_version_of(target)) {
      findings.add(Severity::warning, target.recipe->place_of("local_version"), "variant-version",
                   fmt::format("{} and {} have different local versions, so no installer chooses between "
                               "their variants",
                               rival.id, target.id),
                   "take what the label says out of `local_version`");
    }
  }
}

}  // namespace tebuild::lint
