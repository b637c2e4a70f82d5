#include "tebuild/cli/options.hpp"
#include "tebuild/upstream/settler.hpp"

#include "tebuild/sys/files.hpp"

#include "tebuild/cli/backfill.hpp"
#include "tebuild/publish/planned_version.hpp"

#include <unistd.h>

namespace tebuild::cli {
namespace {

/// The variable TEBUILD_SET_PYTHON=3.13 stands for --set python=3.13, unless the command has a --set.
Strings assignments_in_environment() {
  constexpr std::string_view prefix = "TEBUILD_SET_";
  Strings assignments;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view variable = *each;
    const std::size_t equals = variable.find('=');
    if (!variable.starts_with(prefix) || equals >= variable.size() - 1) continue;
    assignments.push_back(lowercase(variable.substr(prefix.size(), equals - prefix.size())) +
                          std::string(variable.substr(equals)));
  }
  return assignments;
}

}  // namespace

void add_selection_options(Command& command, std::string& file, matrix::Selection& selection) {
  if (file.empty()) file = default_release_file;
  selection.version = [](const model::Project& project) { return publish::planned_version(project); };
  command.option("FILE PATH", file, "The release file");
  command.option("--wheel NAME", selection.wheels, "Only this entry of `wheels:` or `companions:`");
  command.option("--only K=V", selection.only, "Only tuples that match: any value of a key, and every key");
  selection.set = assignments_in_environment();
  command.option("--set K=V[,V]", selection.set, "Replace a key's values; an empty value changes nothing");
  command.option("--id ID", selection.ids, "Only the row with this id");
  command
      .option("--images available|none|A,B", selection.images,
              "Of the monthly images, only these, or those that the registry has")
      .from_environment("TEBUILD_IMAGES");
  command.option("--profile NAME", selection.profile, "Apply this entry of `profiles:`")
      .from_environment("TEBUILD_PROFILE");
  command
      .option("--published 'ID=URL ...'", selection.published,
              "Cores and companions to take from where the release has them")
      .from_environment("TEBUILD_PUBLISHED");
  command.flag("--nightly", selection.nightly, "Make a nightly: a dev version, for the rolling release")
      .from_environment("TEBUILD_NIGHTLY");
  command
      .option("--settled 'NAME=VALUE ...'", selection.settled,
              "The run's {date}, {commit} and nightlies of torch")
      .from_environment("TEBUILD_SETTLED");
  selection.settler = upstream::make_settler();
}

Strings command_for(const std::string& id) {
  Strings given = split(sys::read_file("/proc/self/cmdline"), '\0');
  given.pop_back();
  Strings kept;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::string name = given[i].substr(0, given[i].find('='));
    if (name != "--id" && name != "--wheel" && name != "--only") {
      kept.push_back(given[i]);
    } else if (name == given[i]) {
      ++i;
    }
  }
  kept.insert(kept.end(), {"--id", id});
  return kept;
}

void add_waive_option(Command& command, Strings& rules) {
  command.option("--waive RULE", rules, "A rule for wheels whose findings do not count; repeatable");
}

void add_wheel_set_options(Command& command, std::string& file, matrix::Selection& selection,
                           publish::WheelSetOptions& set) {
  add_selection_options(command, file, selection);
  add_missing_option(command, selection, /*with_repository=*/false);
  selection.version = [&set](const model::Project& project) {
    const std::optional<model::Manifest> built = publish::last_build_in(set.folder);
    return built ? built->version : publish::planned_version(project);
  };
  add_waive_option(command, selection.waived);
  command.option("--prebuilt NAME[=FILE|REQUIREMENT]", selection.prebuilt,
                 "A wheel that was taken as prebuilt, and is left out");
  command.option("--dir DIR", set.folder, "The output folder of `tebuild wheel`");
  selection.settler = upstream::make_settler({.builds = [&set] { return upstream::builds_in(set.folder); }});
  command.option("--keep N", set.keep,
                 "Once the whole set is there, remove all but the newest N dev versions");
  command.option("--extra DIR", set.extra, "A folder of wheels from other tools, which join the set");
  command.flag("--allow-incomplete", set.allow_incomplete, "Go on though some wheels were not built");
  command.flag("--allow-mismatch", set.allow_mismatch,
               "Go on though a wheel is out of date, or from another commit or a dirty tree");
}

void add_cache_option(Command& command, environment::EngineOptions& options) {
  command
      .option("--cache DIR", options.cache,
              "Folder for the compiler cache and downloads (default: ~/.cache/tebuild)")
      .from_environment("TEBUILD_CACHE");
}

void add_engine_options(Command& command, environment::EngineOptions& options) {
  command.option("--engine", options.engine, "Container engine (default: the first that answers)")
      .choices({"docker", "podman"})
      .from_environment("TEBUILD_ENGINE");
  command.option("--remote ARCH=URL", options.remotes,
                 "Send the rows of one arch to another engine; several share the slices");
  command.option("--base-image IMAGE", options.base_image, "Debian 12 image to build on")
      .from_environment("TEBUILD_BASE_IMAGE");
  command.option("--pull", options.pull, "Whether to pull an image that is missing")
      .from_environment("TEBUILD_PULL");
  add_cache_option(command, options);
}

void add_image_options(Command& command, BuildArguments& request) {
  add_selection_options(command, request.file, request.selection);
  command.option("--out DIR", request.options.out, "Folder for the wheels, each in OUT/<id>/");
  add_input_options(command, request);
}

void add_input_options(Command& command, BuildArguments& request) {
  pipeline::BuildOptions& options = request.options;
  command.option("--source SRC", options.source,
                 "A folder, an sdist or pypi:NAME==VERSION, instead of the project's");
  command.option("--prebuilt NAME[=FILE|REQUIREMENT]", request.selection.prebuilt,
                 "Take a needed wheel from a file or an index instead of building it");
  command.option("--method", options.method, "How to build rows of a foreign arch (default: cross)");
  command.option("--torch-index URL", options.torch_index, "Index for a torch whose CUDA is not PyPI's")
      .from_environment("TEBUILD_TORCH_INDEX");
  request.selection.settler = upstream::make_settler({&options.torch_index, &options.source, &options.ref});
  add_engine_options(command, options.engines);
}

void add_container_options(Command& command, pipeline::BuildOptions& options) {
  command.option("-j,--jobs", options.jobs, "Compilers at once (default: what cores and memory allow)");
  command.option("--memory SIZE", options.engines.memory, "Memory limit of a build's container, such as 12g");
  command.option("--run-arg ARG", options.engines.run_arguments,
                 "Extra argument for the engine's `run` in a build");
  command.option("--remote-cache URL", options.remote_cache, "ccache's remote storage, which runners share")
      .from_environment("CCACHE_REMOTE_STORAGE");
  add_keep_failed_option(command, options);
}

void add_keep_failed_option(Command& command, pipeline::BuildOptions& options) {
  // Nobody enters a CI job's machine, whose disk is small and may serve other people's jobs later.
  if (!sys::environment("CI").empty() || !sys::environment("GITHUB_ACTIONS").empty()) options.keep_failed = 0;
  command
      .option("--keep-failed N", options.keep_failed,
              "Containers of failed rows that stay for `shell --failed` (default: 3, or 0 in CI)")
      .from_environment("TEBUILD_KEEP_FAILED");
}

}  // namespace tebuild::cli
