#include <fmt/core.h>

#include <array>
#include <memory>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/backfill.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/matrix/rows.hpp"
#include "tebuild/matrix/run_values.hpp"
#include "tebuild/publish/backfill.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/workflow/job_matrix.hpp"
#include "tebuild/workflow/options.hpp"

namespace tebuild::cli {
namespace {

enum class MatrixFormat { json, table, markdown };
constexpr auto enum_names(MatrixFormat) { return std::array{"json", "table", "markdown"}; }

struct MatrixOptions {
  std::string file;
  matrix::Selection selection;
  MatrixFormat format = MatrixFormat::json;
  std::string shard;
  std::optional<workflow::JobKind> jobs;
  std::string plan;
  std::string timeout = workflow::option({}, "timeout");
  bool rehearse = false;
  environment::EngineOptions engines;  // only for its cache
  Strings explain;
  bool github_output = false;
  bool list_images = false;
  bool backfill = false;
};

ExitCode print_explanation(const MatrixOptions& options) {
  Strings question = options.explain;
  std::string file = options.file;
  // --explain takes every word after it, the file's name too.
  if (question.size() > 1 && !contains(question.back(), "=") && file == default_release_file) {
    file = question.back();
    question.pop_back();
  }
  std::fputs(matrix::explain(file, options.selection, question).c_str(), stdout);
  return ExitCode::ok;
}

environment::ReleaseSettings release_settings(const MatrixOptions& options) {
  return {environment::cache_path(options.engines), pipeline::timeout_seconds(options.timeout),
          options.rehearse};
}

/// Writes the outputs `jobs`, `images` and `settled` to `output_file`, unless that is empty.
ExitCode print_plan(const MatrixOptions& options, const std::string& output_file) {
  constexpr std::size_t most_characters = 500'000;  // GitHub allows 1 MB, and counts in UTF-16
  matrix::Selection selection = options.selection;
  selection.allow_empty = true;
  const matrix::ReleaseMatrix release = matrix::load_release(options.file, selection);
  const std::string json =
      workflow::planned_matrices(release, split(options.plan, ','), release_settings(options));
  if (!output_file.empty()) {
    if (json.size() > most_characters) {
      throw Error("GitHub would refuse these matrices: a job's outputs may take 1 MB",
                  "select fewer rows, as with a workflow for each profile");
    }
    const std::string images = matrix::images_argument(matrix::selected_monthly_images(*release.expansion));
    sys::append_to_file(output_file, fmt::format("jobs={}\nimages={}\nsettled={}\n", json, printable(images),
                                                 matrix::settled_text(release.expansion->settled)));
  }
  fmt::print("{}\n", json);
  return ExitCode::ok;
}

workflow::JobMatrix json_matrix(const MatrixOptions& options, matrix::Rows rows,
                                matrix::Evaluator& evaluator) {
  if (!options.jobs) return {matrix::matrix_json(evaluator, rows), rows.size()};
  matrix::Selection selection = options.selection;
  if (options.jobs == workflow::JobKind::slices) selection.wheels.clear();
  const matrix::ReleaseMatrix release = matrix::load_release(options.file, selection);
  if (options.jobs == workflow::JobKind::build && rows.empty() && options.shard.empty()) {
    for (const model::Target& companion : release.targets) rows.push_back(&companion);
  }
  return workflow::job_matrix(*options.jobs, release, rows, release_settings(options));
}

ExitCode print_matrix(MatrixOptions options) {
  const std::string output_file = sys::environment("GITHUB_OUTPUT");
  if (options.github_output && output_file.empty()) {
    throw Error(ExitCode::usage, "--github-output needs GITHUB_OUTPUT, which is not set",
                "run this in a step of GitHub Actions, or leave the option out");
  }
  if (options.backfill)
    return print_releases_to_backfill(options.file, options.selection, options.github_output);
  if (!options.selection.missing.empty()) {
    using Caller = publish::Backfill::Caller;
    const Caller caller = options.jobs || !options.plan.empty() ? Caller::workflow : Caller::person;
    options.selection = publish::Backfill({options.file, options.selection}, caller).selection();
  }
  if (!options.plan.empty()) return print_plan(options, options.github_output ? output_file : "");
  const matrix::Expansion expansion = matrix::expand_file(options.file, options.selection);
  if (options.list_images) {
    fmt::print("{}\n", matrix::images_argument(matrix::selected_monthly_images(expansion)));
    return ExitCode::ok;
  }
  matrix::Rows rows = matrix::selected_rows(expansion);
  if (!options.shard.empty()) rows = matrix::shard(rows, options.shard);
  matrix::Evaluator evaluator(*expansion.file);
  const bool as_json = options.format == MatrixFormat::json;
  const auto [json, count] = as_json || options.github_output ? json_matrix(options, rows, evaluator)
                                                              : workflow::JobMatrix{"", rows.size()};
  if (rows.empty() && count == 0 && !options.selection.allow_empty) {
    throw Error(options.shard.empty() ? "the selection has no rows: companions are not part of the matrix"
                                      : "this shard has no rows",
                "select more, or pass --allow-empty");
  }
  const Table table = as_json ? Table() : matrix::matrix_table(evaluator, rows);
  evaluator.stop_on_errors({"empty-axis", "no-rows"});  // of the templates under `row:`
  if (options.github_output) sys::append_to_file(output_file, matrix::github_output(json, count));
  if (count > matrix::github_job_limit) {
    log::warning(
        "{} rows are more than the 256 jobs of one GitHub matrix; split them with --shard 1/{} and so on",
        rows.size(), (rows.size() - 1) / matrix::github_job_limit + 1);
  }
  std::fputs(as_json ? json.c_str()
                     : (options.format == MatrixFormat::table ? as_text(table) : as_markdown(table)).c_str(),
             stdout);
  if (as_json) std::fputc('\n', stdout);
  return ExitCode::ok;
}

}  // namespace

void add_matrix(Command& root) {
  const auto options = std::make_shared<MatrixOptions>();
  Command command = root.subcommand("matrix", "Print the release file's rows as a GitHub Actions matrix",
                                    "tebuild matrix --wheel torch --only cuda=13 --format table");
  add_selection_options(command, options->file, options->selection);
  add_missing_option(command, options->selection);
  command.flag("--backfill", options->backfill,
               "Print the releases that `workflow.backfill` would add wheels to");
  command.option("--format", options->format, "How to print the rows");
  const Option github_output = command.flag("--github-output", options->github_output,
                                            "Also write `matrix` and `count` to $GITHUB_OUTPUT");
  command
      .flag("--list-images", options->list_images, "Print only the monthly images, as a value for --images")
      .excludes(github_output);
  command.flag("--allow-empty", options->selection.allow_empty, "Exit 0 when there are no rows");
  command.option("--shard I/N", options->shard, "Only part I of N equal parts, for more than 256 jobs");
  const Option jobs =
      command.option("--jobs", options->jobs, "The generated workflow's jobs of one kind, as JSON");
  command
      .option("--plan JOB,JOB", options->plan,
              "The matrix of each of these jobs of the generated workflow, as JSON")
      .excludes(jobs);
  command.option("--timeout TIME", options->timeout,
                 "For `slices: auto`: when a build of the workflow stops");
  command.flag("--rehearse", options->rehearse, "For `slices: auto`: plan for a rehearsal");
  add_cache_option(command, options->engines);
  command
      .option("--explain K=V", options->explain,
              "Say why such tuples are or are not there, and which line decides")
      .takes_many()
      .excludes(github_output);
  command.on_run(
      [options] { return options->explain.empty() ? print_matrix(*options) : print_explanation(*options); });
}

}  // namespace tebuild::cli
