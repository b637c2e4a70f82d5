#include "tebuild/cli/backfill.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/matrix/rows.hpp"
#include "tebuild/publish/backfill.hpp"
#include "tebuild/publish/planned_version.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::cli {

void add_missing_option(Command& command, matrix::Selection& selection, bool with_repository) {
  command.option("--missing TAG", selection.missing, "Only the rows that this release does not have yet")
      .from_environment("TEBUILD_MISSING");
  if (!with_repository) return;
  command
      .option("--repository OWNER/NAME", selection.repository,
              "Of that release, instead of project.repository")
      .from_environment("TEBUILD_REPOSITORY");
}

void add_old_release_options(Command& command, BuildArguments& request) {
  add_missing_option(command, request.selection);
  command.option("--ref REF", request.options.ref,
                 "Build the source as it is at this git ref (default with --missing: its tag)");
}

matrix::ReleaseMatrix load_to_build(const BuildArguments& request, pipeline::BuildOptions& options,
                                    bool downloads) {
  matrix::Selection selection = request.selection;
  selection.version = [&given = request.options](model::Project project) {
    if (!given.expected_version.empty()) return given.expected_version;
    if (!given.source.empty())
      project.source = given.source.starts_with("pypi:") ? given.source : fs::absolute(given.source).string();
    return publish::planned_version(project, given.ref);
  };
  if (selection.missing.empty()) {
    matrix::ReleaseMatrix release = matrix::load_release(request.file, selection);
    options.release_version = publish::tagged_version(release.project, options.ref);
    return release;
  }
  const publish::Backfill backfill(
      {.file = request.file, .selection = selection, .version = options.expected_version});
  matrix::ReleaseMatrix release =
      backfill.load(downloads ? environment::cache_path(options.engines) / "fetched" : fs::path());
  options.release_tag = selection.missing;
  options.release_version = publish::tagged_version(release.project, selection.missing);
  if (!options.release_version.empty()) options.expected_version = options.release_version;
  options.keep_going = true;
  return release;
}

std::string tag_to_backfill(const matrix::Selection& selection, const fs::path& out) {
  if (!selection.missing.empty()) return selection.missing;
  const std::optional<model::Manifest> last = publish::last_build_in(out);
  return last ? last->record()[model::Input::builder][model::missing_option_input] : "";
}

ExitCode print_releases_to_backfill(const std::string& file, const matrix::Selection& selection,
                                    bool github_output) {
  nlohmann::json rows = nlohmann::json::array();
  for (const std::string& tag : publish::releases_to_backfill({.file = file, .selection = selection}))
    rows.push_back({{"tag", tag}});
  const std::string json = nlohmann::json{{"include", rows}}.dump();
  if (github_output)
    sys::append_to_file(sys::environment("GITHUB_OUTPUT"), matrix::github_output(json, rows.size()));
  fmt::print("{}\n", json);
  return ExitCode::ok;
}

}  // namespace tebuild::cli
