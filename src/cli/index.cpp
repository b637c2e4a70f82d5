#include <fmt/core.h>

#include <memory>

#include "tebuild/cli/backfill.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/publish/backfill.hpp"
#include "tebuild/publish/index/index_destination.hpp"
#include "tebuild/publish/publish.hpp"
#include "tebuild/publish/published_files.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {
namespace {

struct IndexArguments {
  std::string file;
  matrix::Selection selection;
  publish::WheelSetOptions set;
  publish::IndexOptions index;
  bool check = false;
  bool replace = false;
  bool skip_existing = false;
};

ExitCode run_index(const IndexArguments& arguments) {
  if (const std::string& url = arguments.index.base_url; !url.empty() && !contains(url, "://")) {
    throw Error(ExitCode::usage, "--base-url " + printable(url) + " is not a URL",
                "write it in full, as in https://example.org/wheels/");
  }
  matrix::Selection selection = arguments.selection;
  const auto show = [](const publish::Destination&, const Table& table) { fmt::print("{}", as_text(table)); };
  if (!selection.missing.empty() && arguments.replace)
    throw Error(ExitCode::usage, "--missing replaces nothing");
  if (!arguments.replace) selection.missing = tag_to_backfill(selection, arguments.set.folder);
  if (!selection.missing.empty() && !arguments.check) {
    sys::catch_interrupts();
    publish::Backfill({.file = arguments.file,
                       .selection = selection,
                       .set = arguments.set,
                       .policy = {.allow_mismatch = arguments.set.allow_mismatch},
                       .repository = arguments.index.repository})
        .add_to_index(arguments.index, show);
    return ExitCode::ok;
  }
  if (selection.images.empty() && !arguments.check) selection.images = matrix::available_images;
  const matrix::ReleaseMatrix release = matrix::load_release(arguments.file, selection);
  publish::IndexDestination index(release, arguments.index);
  if (arguments.check) {
    index.check_served();
    return ExitCode::ok;
  }
  publish::WheelSet set = publish::read_wheel_set(release, arguments.set);
  sys::catch_interrupts();
  const sys::TemporaryFolder downloads;
  publish::add_published_wheels(release, selection, downloads.path(), set);
  publish::publish(release, set, {&index},
                   {.on_conflict = publish::conflict_policy(arguments.replace, arguments.skip_existing),
                    .allow_mismatch = arguments.set.allow_mismatch},
                   show);
  return ExitCode::ok;
}

}  // namespace

void add_index(Command& root) {
  const auto options = std::make_shared<IndexArguments>();
  Command command = root.subcommand("index", "Write a static pip index for each torch and CUDA",
                                    "tebuild index --out site --base-url https://acme.github.io/demo/");
  add_wheel_set_options(command, options->file, options->selection, options->set);
  command.option("--out DIR", options->index.folder, "The site's folder; earlier versions in it are kept");
  command.option("--base-url URL", options->index.base_url,
                 "Where the site will be served, for the install commands");
  command.flag("--keep-deployed", options->index.keep_deployed,
               "Start an empty folder from the site at that URL");
  command.flag("--check", options->check, "Only read: does that URL serve all that the folder has?");
  command.flag("--find-links", options->index.find_links, "Also write flat pages for pip -f");
  command.flag("--link-assets", options->index.link_assets, "Link to release assets instead of copying them");
  command.option("--repository OWNER/NAME", options->index.repository,
                 "Of those assets, instead of project.repository");
  const Option replace =
      command.flag("--replace", options->replace, "Replace wheels that are there with other contents");
  command.flag("--skip-existing", options->skip_existing, "Keep wheels that are there with other contents")
      .excludes(replace);
  command.on_run([options] { return run_index(*options); });
}

}  // namespace tebuild::cli
