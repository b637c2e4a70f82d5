#include <fmt/core.h>

#include <memory>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/matrix/rows.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/upstream/pull_request.hpp"
#include "tebuild/upstream/update.hpp"

namespace tebuild::cli {
namespace {

enum class UpdateFormat { text, markdown, json };
constexpr auto enum_names(UpdateFormat) { return std::array{"text", "markdown", "json"}; }

struct OutdatedArguments {
  std::string file = default_release_file;
  upstream::IndexChoice indexes;
  Strings only;
  UpdateFormat format = UpdateFormat::text;
  bool write = false;
  bool github_output = false;
  std::string results;
};

/// `matrix` is empty if there is nothing to rehearse. The rows past one matrix's limit are not rehearsed.
std::string outputs_for_rehearsal(const upstream::Update& update) {
  matrix::Rows rows = upstream::changed_rows(update.after, update.wheels);
  rows.resize(std::min(rows.size(), matrix::github_job_limit));
  matrix::Evaluator evaluator(*update.after.file);
  return fmt::format("matrix={}\n", rows.empty() ? "" : matrix::matrix_json(evaluator, rows));
}

/// The file keeps its mode, and a link to it stays a link.
void rewrite_release_file(const fs::path& file, const std::string& bytes) {
  const fs::path real = fs::canonical(file);
  const fs::perms mode = fs::status(real).permissions();
  sys::write_file(real, bytes);
  fs::permissions(real, mode);
}

ExitCode run_outdated(const OutdatedArguments& arguments) {
  if (!arguments.results.empty()) {
    fmt::print("{}\n", printable(upstream::open_pull_request(arguments.file, arguments.results)));
    return ExitCode::ok;
  }
  const std::string outputs = sys::environment("GITHUB_OUTPUT");
  if (arguments.github_output && outputs.empty())
    throw Error(ExitCode::usage, "--github-output needs GITHUB_OUTPUT, which GitHub Actions sets");
  const upstream::Update update = upstream::plan_update(arguments.file, arguments.indexes, arguments.only);
  const auto render = arguments.format == UpdateFormat::json       ? upstream::update_json
                      : arguments.format == UpdateFormat::markdown ? upstream::update_markdown
                                                                   : upstream::update_text;
  if (update.has_changed && arguments.write) rewrite_release_file(arguments.file, update.bytes);
  fmt::print("{}", render(update));
  std::fflush(stdout);
  if (arguments.github_output) sys::append_to_file(outputs, outputs_for_rehearsal(update));
  for (const Diagnostics* findings : {&update.left_out, &update.unanswered}) {
    for (const Diagnostic& finding : *findings) std::fputs(as_text(finding).c_str(), stderr);
  }
  if (update.has_changed)
    log::info("{} {}", arguments.write ? "updated" : "--write adds this to", printable(arguments.file));
  return update.unanswered.empty() ? ExitCode::ok : ExitCode::environment;
}

}  // namespace

void add_outdated(Command& root) {
  const auto options = std::make_shared<OutdatedArguments>();
  Command command =
      root.subcommand("outdated", "Find the torch, JAX, CUDA and Python versions that the file lacks",
                      "tebuild outdated --write");
  command.option("FILE PATH", options->file, "The release file");
  const Option write = command.flag("--write", options->write, "Add them to the file");
  command.option("--only K=V", options->only,
                 "Add only tuples that match: any value of a key, and every key");
  command.option("--format", options->format, "How to print the versions and the wheels");
  command.option("--index-url URL", options->indexes.index_url, "The package index (default: pip's)");
  command
      .option("--torch-index URL", options->indexes.torch_index, "Index for a torch whose CUDA is not PyPI's")
      .from_environment("TEBUILD_TORCH_INDEX");
  command.flag("--github-output", options->github_output,
               "Write `matrix`, the rows to rehearse, to GITHUB_OUTPUT");
  command
      .option("--pull-request DIR", options->results,
              "Only propose the written file on GitHub, with the rehearsals' reports in DIR")
      .excludes(write);
  command.on_run([options] { return run_outdated(*options); });
}

}  // namespace tebuild::cli
