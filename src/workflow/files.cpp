#include "tebuild/workflow/files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "tebuild/sys/files.hpp"
#include "tebuild/workflow/jobs.hpp"
#include "tebuild/workflow/scheduled.hpp"

namespace tebuild::workflow {
namespace {

constexpr const char* workflows_folder = ".github/workflows";

/// The checkout that contains `folder`. Without one, it is the current folder if that contains `folder`.
fs::path repository_root(const fs::path& folder) {
  for (fs::path each = folder; each != each.root_path(); each = each.parent_path()) {
    if (fs::exists(each / ".git")) return each;
  }
  return *fs::relative(folder).begin() == ".." ? folder : fs::current_path();
}

std::vector<fs::path> generated_in(const fs::path& root, const std::string& release_file) {
  std::vector<fs::path> paths;
  std::error_code no_such_folder;
  for (const auto& entry : fs::directory_iterator(root / workflows_folder, no_such_folder)) {
    const fs::path path = fs::proximate(entry.path());
    if (!entry.is_regular_file() || (path.extension() != ".yml" && path.extension() != ".yaml")) continue;
    const auto options = recorded_options(sys::read_file(path), path);
    if (options && (release_file.empty() || option(*options, "file") == release_file)) paths.push_back(path);
  }
  std::ranges::sort(paths);
  return paths;
}

Workflow read_workflow(const fs::path& path) {
  Workflow workflow{path};
  if (fs::exists(path)) workflow.present = replace_all(sys::read_file(path), "\r\n", "\n");
  return workflow;
}

WorkflowOptions options_in(const fs::path& path) {
  return recorded_options(sys::read_file(path), path).value_or(WorkflowOptions());
}

/// The options that say how jobs run, and so suit every workflow of a repository.
WorkflowOptions shared_among(WorkflowOptions options) {
  std::erase_if(options, [](const auto& each) {
    return !contains(Strings{"install", "runner", "timeout"}, each.first);
  });
  return options;
}

/// A scheduled workflow is named after its trigger.
std::string kind_of(const WorkflowOptions& options) {
  return is_scheduled(option(options, "trigger")) ? option(options, "trigger") : "wheels";
}

/// The workflows that `changes` are for, with a new one if none is of their kind.
std::vector<fs::path> paths_for(const WorkflowOptions& changes, std::vector<fs::path> paths,
                                const fs::path& root) {
  const std::string kind = kind_of(changes);
  const auto is_of_kind = [&](const fs::path& path) { return kind_of(options_in(path)) == kind; };
  if (is_scheduled(kind)) std::erase_if(paths, std::not_fn(is_of_kind));
  if (paths.empty() || (changes != shared_among(changes) && std::ranges::none_of(paths, is_of_kind)))
    paths.push_back(fs::proximate(root / workflows_folder / (kind + ".yml")));
  return paths;
}

/// The options that a workflow has recorded. With `release_file`, it must be that file's.
WorkflowOptions own_options(const Workflow& workflow, const std::string& release_file) {
  const auto recorded = recorded_options(*workflow.present, workflow.path);
  if (recorded && (release_file.empty() || option(*recorded, "file") == release_file)) return *recorded;
  throw Error(workflow.path.string() + (recorded ? " belongs to " + printable(option(*recorded, "file"))
                                                 : " was not written by tebuild"),
              "name another file with --output, or delete this one");
}

/// The second file of a release's workflow, if it has one or had one.
std::optional<Workflow> backfill_for(const Workflow& release, const WorkflowOptions& options,
                                     bool is_wanted) {
  Workflow workflow =
      read_workflow(release.path.parent_path() / (release.path.stem().string() + "-backfill.yml"));
  const bool is_ours = workflow.present && workflow.present->starts_with(backfill_header());
  if (!is_wanted) return is_ours ? std::optional(workflow) : std::nullopt;
  if (workflow.present && !is_ours) {
    throw Error(fmt::format("`workflow.backfill` needs the file {}, which is another workflow",
                            workflow.path.string()),
                "rename that one");
  }
  workflow.wanted = render_backfill(options, workflow.path, release.path);
  return workflow;
}

}  // namespace

std::vector<Workflow> generate(const fs::path& release_file, const fs::path& output,
                               const WorkflowOptions& changes) {
  const fs::path named =
      fs::weakly_canonical(fs::absolute(release_file.empty() ? "tebuild.yaml" : release_file));
  const fs::path root = repository_root(named.parent_path());
  const std::string file = named.lexically_relative(root);
  const std::string chosen_file = release_file.empty() ? "" : file;
  const std::vector<fs::path> generated =
      output.empty() ? generated_in(root, chosen_file) : std::vector<fs::path>();
  WorkflowOptions inherited = {{"file", file}};
  if (!generated.empty()) {
    inherited = shared_among(options_in(generated.back()));
    inherited["file"] = option(options_in(generated.back()), "file");
  }

  std::vector<Workflow> workflows;
  for (const fs::path& path : output.empty() ? paths_for(changes, generated, root) : std::vector{output}) {
    Workflow workflow = read_workflow(path);
    WorkflowOptions options = workflow.present ? own_options(workflow, chosen_file) : inherited;
    const bool is_meant = !output.empty() || !workflow.present || kind_of(options) == kind_of(changes);
    for (const auto& [name, value] : is_meant ? changes : shared_among(changes)) {
      options[name] = value;
      if (value == "default") options.erase(name);
    }
    workflow.release_file = fs::proximate(root / option(options, "file"));
    workflow.profile = option(options, "profile");
    const WorkflowLayout layout = layout_of(workflow.release_file);
    workflow.wanted = render(layout, options, path.stem());
    workflow.for_caller =
        render_caller(layout, options, "./" + (workflows_folder / path.filename()).string());
    workflows.push_back(workflow);
    const bool backfills = layout.backfills && !is_scheduled(option(options, "trigger"));
    if (auto backfill = backfill_for(workflow, options, backfills)) workflows.push_back(std::move(*backfill));
  }
  return workflows;
}

std::optional<Diagnostic> staleness_of(const Workflow& workflow) {
  if (workflow.present == workflow.wanted) return std::nullopt;
  Diagnostic finding{.where = {.file = workflow.path},
                     .rule = "stale-workflow",
                     .message = "this workflow has not been generated yet",
                     .fix = "run `tebuild workflow`, and commit the result"};
  if (workflow.wanted.empty()) finding.message = "the release file no longer has `workflow.backfill`";
  if (!workflow.present || workflow.wanted.empty()) return finding;
  const Strings present = split(*workflow.present, '\n');
  const Strings wanted = split(workflow.wanted, '\n');
  const auto [have, want] = std::ranges::mismatch(present, wanted);
  finding.where.line = static_cast<int>(have - present.begin()) + 1;
  finding.source_line = have == present.end() ? "" : *have;
  finding.message = "the workflow is out of date";
  if (want != wanted.end() && !want->empty())
    finding.message += "; here it should say: " + std::string(trim(*want));
  return finding;
}

}  // namespace tebuild::workflow
