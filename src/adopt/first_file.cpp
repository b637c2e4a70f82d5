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

std::string project_text(const ProjectSurvey& project, const fs::path& folder_of_file) {
  const auto line = [](const char* key, const std::string& value, const std::string& comment) {
    return value.empty() ? "" : fmt::format("  {}: {}{}\n", key, yaml_scalar(value), yaml_comment(comment));
  };
  const fs::path& top = project.layout.top;
  const std::string source = folder_of_file.empty() ? top : fs::relative(top, folder_of_file);
  return "project:\n" + line("name", project.name, project.name_origin) +
         line("source", source == "." ? "" : source, "all that the build reads is there") +
         line("repository", project.repository, project.repository_origin) +
         (project.repository.empty() ? "  # repository: OWNER/NAME # on GitHub, for `tebuild publish`\n"
                                     : "") +
         line("tag", project.tag, "setup.py downloads from this release");
}

std::string version_comment(const Supported& supported, const std::string& otherwise) {
  if (!supported.preferred.empty()) return "the code does not compile with the current one";
  if (!supported.named.empty()) return "from " + supported.origin;
  return "guess: " + (supported.range.empty() ? otherwise : "one that the project allows");
}

/// Where the values of each key come from.
model::Variables key_comments(const ProjectSurvey& project) {
  const std::string& framework = model::default_framework().name;
  const std::string common = "a common one";
  model::Variables comments = {
      {"python", version_comment(project.python, common)},
      {framework, version_comment(project.framework, "the current one")},
      {"cuda", version_comment(project.cuda,
                               project.uses_framework ? "that of this " + framework + " on PyPI" : common)},
      {"arch", project.compiles ? "any x86_64 machine builds these" : "one wheel serves every arch"},
      {"nvcc", "the workflow's toolkit, where its " + framework + " has an earlier one"},
      {"sm", project.gpus.native.empty()
                 ? fmt::format("guess: the GPUs that {} is built for; fewer build faster", framework)
                 : fmt::format("guess: the GPUs from {}; fewer build faster", project.gpus_origin)}};
  if (project.newest_refused_gpu != 0)
    comments["sm"] += fmt::format("; the code does not compile for {}", project.newest_refused_gpu);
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
    for (auto& [key, comment] : comments) {
      if (takes_workflow && imported->gives(key)) comment = "from the workflow";
    }
    sections = imported->sections_text(takes_workflow ? names.tuples : Tuples{});
  }
  return tuples_text(names.tuples, comments) + sections + "\n" + wheels_text(project, names);
}

}  // namespace

FirstFile first_release_file(ProjectSurvey project, std::optional<WorkflowMatrix> workflow,
                             const fs::path& folder_of_file) {
  if (workflow && !workflow->gpus.native.empty()) {
    project.gpus = workflow->gpus;
    project.gpus_origin = workflow->gpus_origin;
  }
  VersionChooser chooser(project);
  std::optional<WorkflowImport> imported;
  if (workflow) imported.emplace(std::move(*workflow), chooser, project.has_build_file);
  const std::string body = project.has_build_file ? "\n" + matrix_and_wheels_text(project, chooser, imported)
                                                  : matrix_only_text(imported.value());
  FirstFile file{.warnings = project.warnings};
  if (imported) {
    file.findings = imported->findings();
    for (const std::string& line : imported->rows_left())
      file.warnings.push_back("left to the workflow's existing jobs, " + line);
  }
  const auto from = [&](const fs::path& folder) {
    return heading + (project.has_build_file ? project_text(project, folder) : "") + body;
  };
  file.yaml = from(folder_of_file) + waivers_text(from({}), file.warnings);
  return file;
}

}  // namespace tebuild::adopt
