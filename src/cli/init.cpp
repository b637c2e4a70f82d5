#include <fmt/core.h>

#include <cstdio>
#include <memory>
#include <optional>

#include "tebuild/adopt/first_file.hpp"
#include "tebuild/adopt/workflow_matrix.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/lint/validate.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::cli {
namespace {

struct InitOptions {
  std::string folder = ".";
  std::string output;
  std::string workflow;
  std::string job;
  bool force = false;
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

ExitCode write_first_file(const InitOptions& options) {
  if (!options.job.empty() && options.workflow.empty())
    throw Error(ExitCode::usage, "--job names a job of a workflow", "pass --from-workflow FILE too");
  const fs::path file = file_to_write(options);
  const adopt::ProjectSurvey project = adopt::survey_project(options.folder);
  if (!project.has_build_file) {
    const std::string problem =
        printable(fs::canonical(options.folder).string()) + " has no pyproject.toml or setup.py";
    if (options.workflow.empty()) throw Error(problem, "run `tebuild init FOLDER` with the project's folder");
    log::warning("{}, so the file gets a matrix and no `wheels`", problem);
  }
  std::optional<adopt::WorkflowMatrix> workflow;
  if (!options.workflow.empty()) workflow = adopt::read_workflow_matrix(options.workflow, options.job);
  const fs::path source = fs::relative(options.folder, fs::absolute(file).parent_path());
  const adopt::FirstFile first = adopt::first_release_file(project, workflow, source.string());
  sys::write_file(file, first.yaml);

  const Diagnostics findings = lint::validate(file);
  for (const Diagnostics* list : {&first.findings, &findings}) {
    for (const Diagnostic& finding : *list) std::fputs(as_text(finding).c_str(), stderr);
  }
  for (const std::string& warning : first.warnings) log::warning("{}", printable(warning));
  log::info("{}", has_errors(findings)
                      ? "the file is written; fix those errors in it, then run `tebuild validate`"
                      : "next: check the lines marked `guess`, then run `tebuild matrix --format table` and "
                        "`tebuild wheel`");
  fmt::print("{}\n", file.string());
  return ExitCode::ok;
}

}  // namespace

void add_init(Command& root) {
  const auto options = std::make_shared<InitOptions>();
  Command command = root.subcommand("init", "Write a first release file for a project",
                                    "tebuild init --from-workflow .github/workflows/publish.yml");
  command.option("FOLDER PATH", options->folder, "The project; the current folder by default");
  command.option("--output FILE", options->output,
                 "The file to write (default: tebuild.yaml in the project)");
  command.option("--from-workflow FILE", options->workflow, "Take over the matrix of this GitHub workflow");
  command.option("--job NAME", options->job, "The job whose matrix to take (default: the likeliest)");
  command.flag("--force", options->force, "Replace a file that exists");
  command.on_run([options] { return write_first_file(*options); });
}

}  // namespace tebuild::cli
