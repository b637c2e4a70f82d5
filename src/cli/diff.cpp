#include "tebuild/matrix/diff.hpp"

#include <array>
#include <cstdio>
#include <memory>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/source/git.hpp"

namespace tebuild::cli {
namespace {

enum class DiffFormat { text, markdown, json };
constexpr auto enum_names(DiffFormat) { return std::array{"text", "markdown", "json"}; }

struct DiffOptions {
  Strings files;
  std::string against;
  DiffFormat format = DiffFormat::text;
  matrix::Selection selection;
};

matrix::Expansion older_expansion(const DiffOptions& options, const std::string& file) {
  if (options.against.empty()) {
    return matrix::expand_leniently(options.files[0], config::read_release_bytes(options.files[0]),
                                    options.selection);
  }
  const std::optional<std::string> bytes = source::file_at_revision(file, options.against);
  if (bytes) return matrix::expand_leniently(options.against + ":" + file, *bytes, options.selection);
  log::warning("{} has no {}, so every wheel counts as added", printable(options.against), printable(file));
  return {};
}

ExitCode print_diff(const DiffOptions& options) {
  if (options.against.empty() ? options.files.size() != 2 : options.files.size() > 1) {
    throw Error(ExitCode::usage, "diff compares two files, or one file with a git revision",
                "run `tebuild diff OLD NEW` or `tebuild diff --against GIT-REF [FILE]`");
  }
  const std::string file = options.files.empty() ? default_release_file : options.files.back();
  const matrix::Expansion after =
      matrix::expand_leniently(file, config::read_release_bytes(file), options.selection);
  const matrix::Comparison comparison = matrix::compare(older_expansion(options, file), after);
  const auto render = options.format == DiffFormat::json       ? matrix::diff_json
                      : options.format == DiffFormat::markdown ? matrix::diff_markdown
                                                               : matrix::diff_text;
  std::fputs(render(comparison).c_str(), stdout);
  return comparison.count(matrix::Difference::Kind::removed) > 0 ? ExitCode::failed : ExitCode::ok;
}

}  // namespace

void add_diff(Command& root) {
  const auto options = std::make_shared<DiffOptions>();
  Command command =
      root.subcommand("diff", "Show the wheels that a change adds, removes or alters; exit 1 if any vanishes",
                      "tebuild diff --against origin/main --format markdown");
  command.option("FILES PATH", options->files, "OLD and NEW; with --against, one file or tebuild.yaml");
  command.option("--against GIT-REF", options->against, "Compare with the file at this git revision");
  command.option("--format", options->format, "How to print the changes");
  command.option("--profile NAME", options->selection.profile, "Apply this profile to both files");
  command.on_run([options] { return print_diff(*options); });
}

}  // namespace tebuild::cli
