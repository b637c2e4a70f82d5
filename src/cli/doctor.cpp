#include "tebuild/environment/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/pipeline/log.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/shared_library.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {
namespace {

/// The C library stays that of the machine where the copy runs, since it must match that machine's loader.
void pack_program(const fs::path& folder) {
  const Strings libraries = sys::load_all_libraries();
  const auto is_loader = [](const std::string& file) { return contains(file, "/ld-linux"); };
  const auto loader = std::ranges::find_if(libraries, is_loader);
  const fs::path program = fs::read_symlink("/proc/self/exe");
  if (loader == libraries.end() || is_loader(program)) {
    log::warning("nothing was packed, since this tebuild is static or is itself a packed one");
    return;
  }
  if (fs::exists(folder) && !fs::is_empty(folder))
    throw Error(printable(folder.string()) + " is not empty", "name a new folder for --pack");
  fs::create_directories(folder / "lib");
  fs::copy_file(program, folder / "lib/tebuild");
  const Strings of_c = {"libc.so*", "libdl.so*", "libm.so*", "libpthread.so*", "libresolv.so*", "librt.so*"};
  for (const fs::path library : libraries) {
    if (!is_loader(library) && !matches_any(of_c, library.filename()))
      fs::copy_file(library, folder / "lib" / library.filename(), fs::copy_options::skip_existing);
  }
  sys::write_file(folder / "bin/tebuild",
                  fmt::format("#!/bin/sh\nlib=$(dirname \"$0\")/../lib\n"
                              "exec {} --library-path \"$lib\" \"$lib/tebuild\" \"$@\"\n",
                              *loader));
  fs::permissions(folder / "bin/tebuild", fs::status(program).permissions());
}

}  // namespace

void add_doctor(Command& root) {
  struct Request {
    environment::EngineOptions options;
    std::optional<model::Arch> arch;
    bool json = false;
    bool libraries = false;
    std::string pack;
  };
  const auto request = std::make_shared<Request>();
  Command command = root.subcommand(
      "doctor", "Check that this machine can build wheels, and say how to fix what is missing",
      "tebuild doctor --engine podman");
  add_engine_options(command, request->options);
  command.option("--arch", request->arch, "Check the engine that --remote gives this arch");
  command.flag("--json", request->json, "Print JSON");
  command.flag("--libraries", request->libraries,
               "Only load every library that tebuild can need, and list their files");
  command.option("--pack DIR", request->pack,
                 "Only copy tebuild and those libraries there, for another machine");
  command.on_run([request] {
    if (!request->pack.empty()) {
      pack_program(request->pack);
      return ExitCode::ok;
    }
    if (request->libraries) {
      for (const std::string& file : sys::load_all_libraries()) fmt::print("{}\n", file);
      return ExitCode::ok;
    }
    sys::catch_interrupts_and_closed_pipes();
    pipeline::BuildLog log = pipeline::setup_log(environment::cache_path(request->options));
    const std::vector<environment::HostCheck> checks =
        environment::examine_host(request->options, request->arch, log);
    log.end();
    fmt::print("{}", environment::describe(checks, request->json));
    const bool cannot_build = std::ranges::any_of(
        checks, [](const auto& check) { return check.result == environment::Verdict::lacking; });
    return cannot_build ? ExitCode::environment : ExitCode::ok;
  });
}

}  // namespace tebuild::cli
