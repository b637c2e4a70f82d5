#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <optional>
#include <tuple>

#include "tebuild/adopt/rehearsal.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/lint/validate.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/pipeline/row_fixes.hpp"
#include "tebuild/pipeline/run.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {
namespace {

struct InitOptions {
  std::string folder = ".";
  std::string output;
  std::string workflow;
  std::string job;
  bool force = false;
  pipeline::BuildOptions build;
};

fs::path file_to_write(const InitOptions& options) {
  if (!fs::is_directory(options.folder))
    throw Error(printable(options.folder) + " is not a folder",
                "name the project's folder; unpack an sdist first");
  fs::path file = options.output.empty()
                      ? (fs::path(options.folder) / default_release_file).lexically_normal()
                      : fs::path(options.output);
  if (fs::exists(file) && !options.force)
    throw Error(printable(file.string()) + " exists already", "pass --force to replace it, or --output FILE");
  return file;
}

/// Rehearses release files in a scratch folder, so that the project gets only the last one.
class FileRehearser {
 public:
  explicit FileRehearser(const pipeline::BuildOptions& options)
      : options_(options), run_(options_, {}), scratch_(run_.hosts.cache().scratch()) {
    options_.out = scratch_.path() / "out";
    options_.proves_sdists = true;
    options_.adds_requirements = options_.keeps_rejected = false;
    options_.keep_failed = 0;
    options_.parallel = 1;
  }

  adopt::Trial rehearse(const adopt::TrialRequest& request) {
    const fs::path file = scratch_.path() / default_release_file;
    sys::write_file(file, request.yaml);
    if (!request.is_of_sdist) fs::remove_all(options_.out);  // an unchanged row would not be observed
    options_.stops_without_cuda = options_.watches_downloads = request.is_probing;
    const matrix::ReleaseMatrix release =
        matrix::load_release(file, {.ids = ids_to_rehearse(matrix::load_release(file), request.is_of_sdist)});
    const std::vector<pipeline::PlannedTarget> targets = pipeline::plan_run(release, options_, run_.hosts);
    const std::vector<pipeline::Outcome> outcomes =
        pipeline::build_all(targets, run_, [](const pipeline::Outcome&) {});
    sys::throw_if_interrupted();
    const auto failed = std::ranges::find(outcomes, pipeline::Result::failed, &pipeline::Outcome::result);
    const pipeline::Outcome& outcome = failed == outcomes.end() ? outcomes.back() : *failed;
    const auto planned =
        std::ranges::find(targets, outcome.target.id, [](const auto& one) { return one.target.id; });
    return trial_of(outcome, planned->plan);
  }

 private:
  /// The row that is cheapest here and still has CUDA. With the sdist, that row is unchanged, and proves it.
  Strings ids_to_rehearse(const matrix::ReleaseMatrix& release, bool with_sdist) {
    const model::Arch arch = run_.hosts.host_for({}).engine().arch();
    const auto merit = [&](const model::Target& row) {
      const bool is_from_pypi =
          row.framework_version().empty() ||
          packaging::has_version_prefix(row.cuda(), matrix::cuda_on_pypi(release, row, name_of(arch)));
      return std::tuple(!row.is_companion(), row.arch().value_or(arch) == arch, !row.values.has("image"),
                        !row.cuda().empty(), is_from_pypi, row.python() == "3.12");
    };
    Strings ids = {std::ranges::max_element(release.targets.rbegin(), release.targets.rend(), {}, merit)->id};
    for (const model::Target& target : release.targets) {
      if (with_sdist && target.is_companion()) ids.push_back(target.id);
    }
    return ids;
  }

  /// No change to the file mends a fault of the machine.
  static adopt::Trial trial_of(const pipeline::Outcome& outcome, const pipeline::Plan& plan) {
    if (outcome.code > ExitCode::failed) {
      Error error(outcome.code, outcome.target.id + ": " + outcome.message, outcome.remedy);
      error.excerpt = outcome.excerpt;
      throw Error(error);
    }
    adopt::Trial trial{.id = outcome.target.id,
                       .passed = outcome.is_ready(),
                       .symptoms = {parse_enum<agent::Cause>(outcome.cause).value_or(agent::Cause::input),
                                    outcome.message, outcome.excerpt, outcome.left_to_extras},
                       .fix = outcome.remedy,
                       .observed = outcome.observed ? *outcome.observed : agent::Observations(),
                       .builder = pipeline::builder_facts(plan),
                       .names = plan.names()};
    for (const Diagnostic& finding : outcome.manifest ? outcome.manifest->findings : Diagnostics())
      trial.symptoms.excerpt += as_text(finding);
    return trial;
  }

  pipeline::BuildOptions options_;
  pipeline::BuildContext run_;
  sys::TemporaryFolder scratch_;
};

adopt::FirstFile first_file(const InitOptions& options, const fs::path& folder_of_file) {
  const adopt::Layout layout = adopt::find_layout(options.folder);
  const adopt::ProjectSurvey project = adopt::survey_project(layout);
  if (!project.has_build_file) {
    const std::string problem = printable(layout.top.string()) + " has no pyproject.toml or setup.py";
    if (options.workflow.empty() || options.build.rehearse)
      throw Error(problem, "run `tebuild init FOLDER` with the project's folder");
    log::warning("{}, so the file gets a matrix and no `wheels`", problem);
  }
  std::optional<adopt::WorkflowMatrix> workflow;
  if (!options.workflow.empty()) workflow = adopt::read_workflow_matrix(options.workflow, options.job);
  if (!options.build.rehearse) return adopt::first_release_file(project, workflow, folder_of_file);
  sys::catch_interrupts_and_closed_pipes();
  FileRehearser rehearser(options.build);
  return adopt::rehearsed_release_file(
      layout, workflow, folder_of_file,
      [&](const adopt::TrialRequest& request) { return rehearser.rehearse(request); });
}

ExitCode write_first_file(const InitOptions& options) {
  if (!options.job.empty() && options.workflow.empty())
    throw Error(ExitCode::usage, "--job names a job of a workflow", "pass --from-workflow FILE too");
  const fs::path file = file_to_write(options);
  const adopt::FirstFile first = first_file(options, fs::absolute(file).parent_path());
  file_to_write(options);  // a rehearsal takes long enough for someone to write one
  sys::write_file(file, first.yaml);

  const Diagnostics findings = lint::validate(file);
  for (const Diagnostics* list : {&first.findings, &findings}) {
    for (const Diagnostic& finding : *list) std::fputs(as_text(finding).c_str(), stderr);
  }
  for (const std::string& warning : first.warnings) log::warning("{}", printable(warning));
  fmt::print("{}\n", file.string());
  if (first.question) {
    Error question(fmt::format("the file does not rehearse yet; {}", first.question->what()),
                   first.question->remedy() + "; then run `tebuild wheel --rehearse`");
    question.excerpt = first.question->excerpt;
    throw Error(question);
  }
  log::info("{}",
            has_errors(findings) ? "the file is written; fix those errors in it, then run `tebuild validate`"
            : options.build.rehearse
                ? "the file rehearses; next: `tebuild matrix --format table` and `tebuild wheel`"
                : "the lines marked `guess` are not tried, and the build's own switches are not known; "
                  "next: `tebuild init --rehearse --force`, which watches the build and corrects the file");
  return ExitCode::ok;
}

}  // namespace

void add_init(Command& root) {
  const auto options = std::make_shared<InitOptions>();
  Command command =
      root.subcommand("init", "Write a first release file for a project", "tebuild init --rehearse");
  command.option("FOLDER PATH", options->folder, "The project; the current folder by default");
  command.flag("--rehearse", options->build.rehearse,
               "Run the project's build in a container, and correct the file until it rehearses");
  command.option("--output FILE", options->output,
                 "The file to write (default: tebuild.yaml in the project)");
  command.option("--from-workflow FILE", options->workflow, "Take over the matrix of this GitHub workflow");
  command.option("--job NAME", options->job, "The job whose matrix to take (default: the likeliest)");
  command.flag("--force", options->force, "Replace a file that exists");
  command
      .option("--torch-index URL", options->build.torch_index, "Index for a torch whose CUDA is not PyPI's")
      .from_environment("TEBUILD_TORCH_INDEX");
  add_engine_options(command, options->build.engines);
  add_container_options(command, options->build);
  command.on_run([options] { return write_first_file(*options); });
}

}  // namespace tebuild::cli
