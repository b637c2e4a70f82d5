#include "tebuild/cli/build_options.hpp"

#include "tebuild/cli/selection.hpp"

namespace tebuild::cli {

void add_cache_option(Command& command, environment::EngineOptions& options) {
  command
      .option("--cache", options.cache,
              "Folder for the compiler cache and downloads (default: ~/.cache/tebuild)")
      .value_name("DIR")
      .from_environment("TEBUILD_CACHE");
}

void add_engine_options(Command& command, environment::EngineOptions& options) {
  command.option("--engine", options.engine, "Container engine (default: the first that answers)")
      .choices({"docker", "podman"})
      .from_environment("TEBUILD_ENGINE");
  command
      .option("--remote", options.remotes,
              "Send the rows of one arch to another engine; several share the slices")
      .value_name("ARCH=URL");
  command.option("--base-image", options.base_image, "Debian 12 image to build on")
      .value_name("IMAGE")
      .from_environment("TEBUILD_BASE_IMAGE");
  command.option("--pull", options.pull, "Whether to pull an image that is missing")
      .from_environment("TEBUILD_PULL");
  add_cache_option(command, options);
}

void add_image_options(Command& command, BuildArguments& request) {
  pipeline::BuildOptions& options = request.options;
  add_selection_options(command, request.file, request.selection);
  command
      .option("--source", options.source,
              "A folder, an sdist or pypi:NAME==VERSION, instead of the project's")
      .value_name("SRC");
  command
      .option("--prebuilt", request.selection.prebuilt,
              "Take a needed wheel from a file or an index instead of building it")
      .value_name("NAME[=FILE|REQUIREMENT]");
  command.option("--method", options.method, "How to build rows of a foreign arch (default: cross)");
  command.option("--torch-index", options.torch_index, "Index for a torch whose CUDA is not PyPI's")
      .value_name("URL")
      .from_environment("TEBUILD_TORCH_INDEX");
  command.option("--out", options.out, "Folder for the wheels, each in OUT/<id>/").value_name("DIR");
  add_engine_options(command, options.engines);
}

void add_container_options(Command& command, pipeline::BuildOptions& options) {
  command.option("-j,--jobs", options.jobs, "Compilers at once (default: what cores and memory allow)");
  command.option("--memory", options.engines.memory, "Memory limit of a build's container, such as 12g")
      .value_name("SIZE");
  command
      .option("--run-arg", options.engines.run_arguments, "Extra argument for the engine's `run` in a build")
      .value_name("ARG");
  command
      .option("--remote-cache", options.remote_cache,
              "ccache's remote storage; turns the network on in builds")
      .value_name("URL")
      .from_environment("CCACHE_REMOTE_STORAGE");
}

}  // namespace tebuild::cli
