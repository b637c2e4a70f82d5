#include <fmt/core.h>

#include <cstdio>
#include <memory>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/backfill.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/pipeline/console.hpp"
#include "tebuild/publish/commands.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/nightly.hpp"
#include "tebuild/publish/planned_version.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/upstream/settler.hpp"

namespace tebuild::cli {
namespace {

struct PublishArguments : publish::PublishRequest {
  std::string checksums;
  bool replace = false;
  bool skip_existing = false;
  bool check = false;
  bool preflight = false;
  bool github_output = false;
};

void show_release_table(const std::string& tag, const Table& table) {
  fmt::print("{}", as_text(table));
  std::fflush(stdout);
  pipeline::add_to_step_summary(
      fmt::format("### Release {}\n\n{}\n", markdown_escape(tag), as_markdown(table)));
}

void show_gpu_table(const Table& table) {
  if (table.rows.empty()) return;
  log::info("what runs where:\n{}", trim(as_text(table)));
  pipeline::add_to_step_summary(fmt::format("### GPUs\n\n{}\n", as_markdown(table)));
}

void require_sensible(const PublishArguments& arguments) {
  if (arguments.policy.tag.empty()) throw Error(ExitCode::usage, "--tag is empty", "name the release's tag");
  if (!arguments.github_output) return;
  if (!arguments.preflight && arguments.stage.empty() && arguments.checksums.empty())
    throw Error(ExitCode::usage, "--github-output needs --preflight, --stage or --checksums");
  if (sys::environment("GITHUB_OUTPUT").empty())
    throw Error(ExitCode::usage, "--github-output needs GITHUB_OUTPUT, which GitHub Actions sets");
}

/// Tells the selection the release's version, and whether this adds to a release that is out.
void choose_release(PublishArguments& arguments) {
  matrix::Selection& selection = arguments.selection;
  const std::string& tag = arguments.policy.tag;
  if (!selection.missing.empty() && (selection.missing != tag || arguments.replace))
    throw Error(ExitCode::usage, "--missing takes the same tag as --tag, and replaces nothing");
  const bool only_adds = !arguments.check && !arguments.preflight && !arguments.replace;
  if (only_adds && tag_to_backfill(selection, arguments.set.folder) == tag) selection.missing = tag;
  selection.version = [tag, stated = arguments.version,
                       otherwise = selection.version](const model::Project& project) {
    const std::string version = stated.empty() ? publish::tagged_version(project, tag) : stated;
    return version.empty() ? otherwise(project) : version;
  };
}

/// Returns the preflight's lines for GITHUB_OUTPUT about the run's values, and about a nightly.
std::string settle_run(const PublishArguments& arguments, const std::string& version) {
  const matrix::ReleaseMatrix release = matrix::load_release(arguments.file, arguments.selection);
  std::string output;
  if (!release.expansion->settled.empty())
    output = "settled=" + matrix::settled_text(release.expansion->settled) + "\n";
  if (arguments.selection.nightly)
    output += fmt::format("due={}\n", publish::is_nightly_due(arguments, release, version));
  return output;
}

/// Returns the lines for GITHUB_OUTPUT.
std::string run_upload(const PublishArguments& arguments) {
  const publish::PublishPolicy& policy = arguments.policy;
  sys::catch_interrupts();
  const publish::PublishResult result = publish::publish_release(
      arguments,
      [&](const publish::Destination&, const Table& table) { show_release_table(policy.tag, table); });
  show_gpu_table(result.gpus);
  if (!arguments.checksums.empty())
    sys::write_file(arguments.checksums, publish::checksums_text({result.checksums}));
  return fmt::format(
      "stages={}\nassets={}\n{}", result.stages, result.checksums.size(),
      result.left_out.empty() ? "" : "left-out=" + printable(join(result.left_out, " ")) + "\n");
}

ExitCode run_publish(PublishArguments arguments) {
  require_sensible(arguments);
  arguments.policy.allow_mismatch = arguments.set.allow_mismatch;
  arguments.policy.on_conflict = publish::conflict_policy(arguments.replace, arguments.skip_existing);
  choose_release(arguments);
  // A preflight is about the coming builds, and a check about the published ones, whatever --dir has.
  if (arguments.preflight) arguments.selection.settler = upstream::make_settler();
  if (arguments.check)
    arguments.selection.settler =
        upstream::make_settler({.builds = [&] { return publish::newest_builds(arguments); }});
  arguments.selection.images = publish::release_images(arguments);
  std::string output;
  if (arguments.check) {
    const publish::Audit audit = publish::audit_release(arguments);
    show_release_table(arguments.policy.tag, audit.table);
    publish::stop_on_errors(audit.findings);
  } else if (arguments.preflight) {
    const publish::Preflight found = publish::preflight_release(arguments);
    publish::stop_on_errors(check_lock_for_runners(arguments.file, arguments.selection));
    const std::string version = printable(found.version);
    fmt::print("{}\n", version);
    output = "version=" + version + "\n" + settle_run(arguments, found.version);
    if (!found.published.empty()) output += "published=" + printable(found.published) + "\n";
    if (!arguments.selection.images.empty())
      output += "images=" + printable(arguments.selection.images) + "\n";
  } else {
    output = run_upload(arguments);
  }
  if (arguments.github_output) sys::append_to_file(sys::environment("GITHUB_OUTPUT"), output);
  return ExitCode::ok;
}

}  // namespace

void add_publish(Command& root) {
  const auto options = std::make_shared<PublishArguments>();
  Command command =
      root.subcommand("publish", "Publish a complete, verified set of wheels to a GitHub release and PyPI",
                      "GITHUB_TOKEN=... tebuild publish --tag v1.2.0");
  add_wheel_set_options(command, options->file, options->selection, options->set);
  command.option("--tag TAG", options->policy.tag, "The release's tag").required();
  command.option("--to", options->to, "Only this destination");
  command.option("--stage DIR", options->stage,
                 "Leave PyPI's files in DIR/1, DIR/2, ... for another tool to upload");
  command.option("--checksums FILE", options->checksums,
                 "Write the checksums of this set's assets, for an attestation");
  command.option("--repository OWNER/NAME", options->repository,
                 "Instead of project.repository or GITHUB_REPOSITORY");
  command.flag("--create", options->create, "Make the release if need be: draft, upload, publish");
  const Option replace =
      command.flag("--replace", options->replace, "Replace assets that have other contents");
  command.flag("--skip-existing", options->skip_existing, "Keep assets that have other contents")
      .excludes(replace);
  const Option dry_run =
      command.flag("--dry-run", options->policy.dry_run, "Show the plan, and write nothing");
  const Option check =
      command.flag("--check", options->check, "Only read: is every promised wheel published?")
          .excludes(dry_run);
  command.flag("--preflight", options->preflight, "Only read: check tag and release, and print the version")
      .excludes(dry_run)
      .excludes(check);
  command.flag("--github-output", options->github_output,
               "Write `version` and `published`, or `stages` and `assets`, to GITHUB_OUTPUT");
  command.option("--project-version VERSION", options->version,
                 "With --check or --preflight: the project's version");
  command.option("--index-url URL", options->index_url, "The package index's simple pages, to read it back");
  command.option("--max-wait MINUTES", options->max_wait_minutes,
                 "The longest to wait for rate limits (default: 65)");
  command.on_run([options] { return run_publish(*options); });
}

}  // namespace tebuild::cli
