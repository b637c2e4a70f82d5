#include "tebuild/workflow/files.hpp"

#include <algorithm>

#include "tebuild/sys/files.hpp"
#include "tebuild/workflow/jobs.hpp"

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

WorkflowOptions options_of(const Workflow& workflow, const std::string& release_file,
                           const WorkflowOptions& changes) {
  WorkflowOptions options = {{"file", release_file}};
  if (workflow.present) {
    const auto recorded = recorded_options(*workflow.present, workflow.path);
    if (!recorded || (!release_file.empty() && option(*recorded, "file") != release_file)) {
      throw Error(workflow.path.string() + (recorded ? " belongs to " + printable(option(*recorded, "file"))
                                                     : " was not written by tebuild"),
                  "name another file with --output, or delete this one");
    }
    options = *recorded;
  }
  for (const auto& [name, value] : changes) {
    options[name] = value;
    if (value == "default") options.erase(name);
  }
  return options;
}

}  // namespace

std::vector<Workflow> generate(const fs::path& release_file, const fs::path& output,
                               const WorkflowOptions& changes) {
  const fs::path named =
      fs::weakly_canonical(fs::absolute(release_file.empty() ? "tebuild.yaml" : release_file));
  const fs::path root = repository_root(named.parent_path());
  const std::string file = named.lexically_relative(root);
  std::vector<fs::path> paths = {output};
  if (output.empty()) paths = generated_in(root, release_file.empty() ? "" : file);
  if (paths.empty()) paths = {fs::proximate(root / workflows_folder / "wheels.yml")};

  std::vector<Workflow> workflows;
  for (const fs::path& path : paths) {
    Workflow workflow{path};
    if (fs::exists(path)) workflow.present = replace_all(sys::read_file(path), "\r\n", "\n");
    const WorkflowOptions options =
        options_of(workflow, release_file.empty() && workflow.present ? "" : file, changes);
    workflow.release_file = fs::proximate(root / option(options, "file"));
    workflow.profile = option(options, "profile");
    const WorkflowLayout layout = layout_of(workflow.release_file);
    workflow.wanted = render(layout, options, path.stem());
    workflow.for_caller =
        render_caller(layout, options, "./" + (workflows_folder / path.filename()).string());
    workflows.push_back(std::move(workflow));
  }
  return workflows;
}

std::optional<Diagnostic> staleness_of(const Workflow& workflow) {
  if (workflow.present == workflow.wanted) return std::nullopt;
  Diagnostic finding{.where = {.file = workflow.path},
                     .rule = "stale-workflow",
                     .message = "this workflow has not been generated yet",
                     .fix = "run `tebuild workflow`, and commit the result"};
  if (!workflow.present) return finding;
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
