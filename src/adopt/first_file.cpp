#include "tebuild/adopt/first_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tebuild/adopt/workflow_import.hpp"
#include "tebuild/adopt/yaml_text.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/framework.hpp"

namespace tebuild::adopt {
namespace {

constexpr const char* heading =
    "# The wheels of a release. `tebuild matrix` lists them, and `tebuild wheel` builds them.\n";

std::string project_text(const ProjectSurvey& project, const std::string& source) {
  std::string text = fmt::format("project:\n  name: {}{}\n", yaml_scalar(project.name),
                                 yaml_comment(project.name_is_guess ? "guess: the folder's name" : ""));
  if (source != ".") text += fmt::format("  source: {}\n", yaml_scalar(source));
  return text + (project.repository.empty()
                     ? "  # repository: OWNER/NAME # on GitHub, for `tebuild publish`\n"
                     : fmt::format("  repository: {}\n", yaml_scalar(project.repository)));
}

std::string version_comment(const Supported& supported) {
  if (!supported.named.empty()) return "from " + supported.origin;
  return supported.range.empty() ? "guess: the project names no version"
                                 : "guess: one that the project allows";
}

/// Where the values of each key come from.
model::Variables key_comments(const ProjectSurvey& project) {
  model::Variables comments = {
      {"python", version_comment(project.python)},
      {model::default_framework().name, version_comment(project.framework)},
      {"cuda", version_comment(project.cuda)},
      {"sm", project.gpus.native.empty()
                 ? "guess: the GPUs that each wheel has code for"
                 : fmt::format("guess: the GPUs from {}; fewer build faster", project.gpus_origin)}};
  if (!project.other_framework.empty()) comments[project.other_framework] = "guess: a current version";
  if (project.python_abi != PythonAbi::one) comments["python"] = "one wheel serves every Python";
  if (project.python_abi == PythonAbi::stable) comments["python"] += " from the oldest that it is built for";
  return comments;
}

/// The workflow's rows are kept as they are, so a warning about them is waived rather than fixed.
std::string waivers_text(const std::string& yaml, Strings& warnings) {
  Strings rules;
  for (const Diagnostic& finding : validate_text(yaml, sys::TemporaryFolder())) {
    if ((finding.severity == Severity::error && finding.rule != "misspelt-key") ||
        contains(rules, finding.rule))
      continue;
    rules.push_back(finding.rule);
    warnings.push_back(fmt::format("the file waives {}: {}", finding.rule, finding.message));
  }
  return rules.empty() ? ""
                       : fmt::format("\nwaive: {} # remove this to see what `tebuild validate` says\n",
                                     yaml_list(rules));
}

std::string matrix_only_text(const WorkflowImport& imported) {
  if (imported.tuples().empty() || imported.tuples().front().entries().empty()) {
    throw Error("no row of that matrix can be carried over" + quoted_lines(join(imported.rows_left(), "\n")),
                "name another job with --job");
  }
  return tuples_text(imported.tuples(), {}) + imported.sections_text(imported.tuples());
}

/// The tuples and the wheel, from the workflow as far as it has rows that can be built.
std::string matrix_and_wheels_text(ProjectSurvey& project, VersionChooser& chooser,
                                   std::optional<WorkflowImport>& imported) {
  const bool takes_workflow = imported && !imported->tuples().empty();
  if (imported && !takes_workflow)
    project.warnings.emplace_back(
        "tebuild can build no row of the workflow, so the file has rows of its own");
  const WheelNames names =
      choose_wheel_names(project, takes_workflow ? imported->tuples() : chooser.first_tuples());
  model::Variables comments = key_comments(project);
  std::string sections;
  if (imported) {
    for (std::size_t i = 0; i < names.duplicates.size(); ++i)
      imported->leave_to_workflow("the wheel would have another row's file name");
    std::erase_if(comments,
                  [&](const auto& comment) { return takes_workflow && imported->gives(comment.first); });
    sections = imported->sections_text(takes_workflow ? names.tuples : Tuples{});
  }
  return tuples_text(names.tuples, comments) + sections + "\n" + wheels_text(project, names);
}

std::string key_line(std::string_view key, std::string_view value, std::string_view comment) {
  return fmt::format("    {}: {}{}\n", key, value, yaml_comment(comment));
}

std::string naming_lines(const WheelNames& names) {
  if (!names.asset.empty())
    return "    # guess: the name that setup.py downloads. Compare the two.\n" +
           key_line("asset", yaml_quoted(names.asset), "");
  if (names.local_version.empty()) return {};
  return key_line("local_version", yaml_quoted(names.local_version), "tells the rows' wheels apart");
}

std::string component_lines(const ProjectSurvey& project) {
  const Strings needed(project.cuda_components.begin(), project.cuda_components.end());
  const Strings optional(project.optional_components.begin(), project.optional_components.end());
  const std::string more = optional.empty() ? "" : "it can also use " + listed(optional);
  if (needed.empty())
    return more.empty() || !project.uses_cuda ? "" : "    # cuda_components: [] # " + more + "\n";
  return key_line("cuda_components", yaml_list(needed),
                  "guess: from its includes and links" + (more.empty() ? "" : "; " + more));
}

/// What makes the wheel install and load on a bare machine. See docs/shipping.md.
std::string shipping_lines(const ProjectSurvey& project, const Tuples& tuples) {
  // A row's own image decides its glibc, its CUDA and its framework.
  const auto has = [](const char* key) {
    return [key](const model::Tuple& tuple) { return tuple.has(key); };
  };
  if (!project.compiles || std::ranges::any_of(tuples, has("image"))) return {};
  std::string text = key_line("platform", "manylinux", "PyPI refuses a plain linux tag") +
                     key_line("manylinux", "2_28", "the oldest glibc to run on");
  if (!project.libraries.empty())
    text += key_line("libraries", yaml_list({project.libraries.begin(), project.libraries.end()}),
                     "guess: from its includes; conda-forge has them");
  if (!project.libraries.empty() || (project.uses_openmp && !project.uses_framework))
    text += key_line("bundle", "true", "copy the libraries that it needs into the wheel");
  if (project.uses_cuda && std::ranges::any_of(tuples, has("cuda")))
    text += key_line("cuda_runtime", "pip", "require the NVIDIA packages that it needs");
  if (project.uses_framework && std::ranges::all_of(tuples, has(model::default_framework().name.c_str())))
    text += key_line("pin_torch", "true", "require the torch that it was built against");
  return text;
}

/// Files that are compiled for one GPU's own features keep their flags, unless nvcc would refuse some.
bool needs_forced_gencode(const ProjectSurvey& project, const Tuples& tuples) {
  if (!project.has_kernels || project.ignores_sm.empty()) return false;
  const bool has_variants =
      std::ranges::any_of(project.gpus.native, [](const model::Sm& sm) { return sm.suffix != 0; });
  return !has_variants || std::ranges::any_of(tuples, [&](const model::Tuple& tuple) {
    return tuple.has("sm") && tuple.get("sm") != to_string(project.gpus);
  });
}

template <typename Predicate>
std::string settings_lines(const ProjectSurvey& project, std::string_view indent, Predicate is_wanted) {
  std::string text;
  for (const auto& [key, settings] :
       {std::pair{"env", &project.env}, std::pair{"config_settings", &project.config_settings}}) {
    std::string lines;
    for (const auto& [name, setting] : *settings) {
      if (is_wanted(setting))
        lines += fmt::format("{}  {}: {}{}\n", indent, yaml_scalar(name), yaml_quoted(setting.value),
                             yaml_comment(setting.comment));
    }
    if (!lines.empty()) text += fmt::format("{}{}:\n{}", indent, key, lines);
  }
  return text;
}

/// Rows for `cuda: cpu` must not get the switches that turn CUDA on.
std::string build_settings_lines(const ProjectSurvey& project, const Tuples& tuples) {
  const auto is_cpu = [](const model::Tuple& tuple) { return tuple.get("cuda") == "cpu"; };
  const bool has_cpu_rows = std::ranges::any_of(tuples, is_cpu);
  std::string text =
      settings_lines(project, "    ", [&](const Setting& one) { return !has_cpu_rows || !one.needs_cuda; });
  const std::string for_cuda =
      settings_lines(project, "        ", [](const Setting& one) { return one.needs_cuda; });
  if (has_cpu_rows && !for_cuda.empty() && !std::ranges::all_of(tuples, is_cpu))
    text += "    overrides:\n      - when: {cuda: \"!=cpu\"}\n" + for_cuda;
  return text;
}

}  // namespace

FirstFile first_release_file(ProjectSurvey project, std::optional<WorkflowMatrix> workflow,
                             const std::string& source) {
  if (workflow && !workflow->gpus.native.empty()) {
    project.gpus = workflow->gpus;
    project.gpus_origin = workflow->gpus_origin;
  }
  VersionChooser chooser(project);
  std::optional<WorkflowImport> imported;
  if (workflow) imported.emplace(std::move(*workflow), chooser, project.has_build_file);
  FirstFile file{heading};
  file.yaml += project.has_build_file
                   ? project_text(project, source) + "\n" + matrix_and_wheels_text(project, chooser, imported)
                   : matrix_only_text(imported.value());
  file.warnings = project.warnings;
  if (imported) {
    file.findings = imported->findings();
    for (const std::string& line : imported->rows_left())
      file.warnings.push_back("left to the workflow's existing jobs, " + line);
  }
  file.yaml += waivers_text(file.yaml, file.warnings);
  return file;
}

std::string wheels_text(const ProjectSurvey& project, const WheelNames& names) {
  std::string text =
      fmt::format("wheels:\n  {}:\n", project.uses_framework ? model::default_framework().name : "extension");
  if (!project.other_framework.empty())
    text += key_line("framework", project.other_framework, "the build needs it");
  if (!names.shared_by.empty()) {
    text += key_line("shared_by", yaml_list(names.shared_by),
                     names.shared_by.back() == "python" ? "built on the lowest, and tested on each"
                                                        : "guess: it includes only the stable ABI's headers");
  }
  text += naming_lines(names) + component_lines(project);
  if (!project.build_requirements.empty())
    text += key_line("build_requires", yaml_list(project.build_requirements), "guess: setup.py needs them");
  if (needs_forced_gencode(project, names.tuples))
    text += key_line("force_gencode", "true",
                     fmt::format("guess: {}; build for `sm` instead", project.ignores_sm));
  if (!project.download_origin.empty())
    text +=
        key_line("network", "true", fmt::format("guess: {} downloads something", project.download_origin));
  text += shipping_lines(project, names.tuples);
  return text + build_settings_lines(project, names.tuples) + "    test:\n  " +
         key_line("imports", yaml_list(project.imports),
                  "guess: imported in a clean container, after `pip install`");
}

}  // namespace tebuild::adopt
