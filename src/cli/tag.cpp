#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/verify/verify.hpp"
#include "tebuild/wheel/variant.hpp"

namespace tebuild::cli {
namespace {

/// No argument can hold a NUL, so this tells an option that was not given from an empty one.
const std::string not_given(1, '\0');

struct TagOptions {
  std::string wheel;
  std::string out;
  std::string build_tag = not_given;
  std::string local_version = not_given;
  std::string variant = not_given;
  std::string sm;
  wheel::TagChange change;
};

ExitCode run_tag(TagOptions& options) {
  if (options.build_tag != not_given) options.change.build_tag = options.build_tag;
  if (options.local_version != not_given) options.change.local_version = options.local_version;
  if (options.variant != not_given) options.change.variant = options.variant;
  if (!options.sm.empty()) {
    const std::optional<model::SmSet> sm = model::parse_sm_set(options.sm);
    if (!sm || options.change.variant.value_or("").empty()) {
      throw Error(ExitCode::usage,
                  sm ? "--sm names the GPUs of a variant"
                     : "--sm: \"" + printable(options.sm) + "\" is not a list of GPU targets",
                  "write it like --variant blackwell --sm \"100;120\"");
    }
    options.change.sm = *sm;
  }
  const fs::path input = options.wheel;
  sys::catch_interrupts();
  const auto folder = options.out.empty() ? input.parent_path() : fs::path(options.out);
  const fs::path output = verify::checked_tag(input, options.change, folder);
  if (!options.change.variant.value_or("").empty())
    log::info("variant {}: {}", options.variant,
              wheel::describe(wheel::properties_of(wheel::Archive(output))));
  fmt::print("{}\n", output.string());
  return ExitCode::ok;
}

}  // namespace

void add_tag(Command& root) {
  const auto options = std::make_shared<TagOptions>();
  wheel::TagChange& change = options->change;
  Command command = root.subcommand(
      "tag", "Write a copy of a wheel with other tags, local version, name or variant",
      "tebuild tag demo-1.0-cp312-cp312-linux_x86_64.whl --name demo_cu13 --platform-tag auto --out dist");
  command.option("wheel WHEEL", options->wheel, "The wheel, which is left as it is").required();
  command.option("--python-tag TAG", change.python_tag, "Such as py3 or cp312");
  command.option("--abi-tag TAG", change.abi_tag, "Such as none, abi3 or cp312");
  command.option("--platform-tag TAG", change.platform_tag,
                 "A tag, or auto: the oldest manylinux that the binaries allow");
  command.option("--oldest-manylinux GLIBC", change.oldest_manylinux, "A floor for auto, such as 2_28");
  command.option("--build-tag TAG", options->build_tag, "Starts with a digit; empty removes it");
  command.option("--local-version TEXT", options->local_version, "What follows the +; empty removes it");
  command.option("--name NAME", change.name, "The distribution's name");
  command.option("--variant LABEL", options->variant,
                 "Make it a wheel variant, with properties from its binaries; empty makes it plain");
  command.option("--sm LIST", options->sm, "That variant's GPUs. Default: those that run every binary");
  command.option("--out DIR", options->out, "Where to write; beside the wheel by default");
  command.flag("--force", change.force, "Write it even if the contents contradict the new name");
  command.on_run([options] { return run_tag(*options); });
}

}  // namespace tebuild::cli
