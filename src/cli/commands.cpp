#include "tebuild/cli/commands.hpp"

#include <cstdio>
#include <filesystem>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/log.hpp"

namespace tebuild::cli {
namespace {

void define_commands(Command& root) {
  // Release files
  add_matrix(root);
  add_validate(root);
  add_diff(root);

  // Building
  add_wheel(root);
  add_shell(root);
  add_lock(root);
  add_image(root);
  add_cache(root);

  // Wheels
  add_tag(root);
  add_inspect(root);
  add_verify(root);

  // Releasing
  add_workflow(root);
  add_publish(root);
  add_index(root);

  // Setting up
  add_init(root);
  add_doctor(root);
}

ExitCode run_and_report(int argc, const char* const* argv) {
  try {
    const ExitCode code = parse_and_run(argc, argv, define_commands);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Error(ExitCode::environment, "cannot write the result to standard output");
    }
    return code;
  } catch (const FindingsError& error) {
    for (const Diagnostic& finding : error.findings()) std::fputs(as_text(finding).c_str(), stderr);
    return error.code();
  } catch (const Error& error) {
    const std::string fix = error.remedy().empty() ? "" : "\n  fix: " + error.remedy();
    log::error("{}{}{}", error.what(), quoted_lines(error.excerpt), fix);
    return error.code();
  } catch (const std::system_error& error) {
    log::error("{}", error.what());
    return ExitCode::environment;
  } catch (const std::exception& error) {
    log::error("unexpected failure: {}", error.what());
    return ExitCode::failed;
  }
}

}  // namespace

int run(int argc, const char* const* argv) {
  // libzip passes every time through the local clock, which skips an hour each spring.
  setenv("TZ", "UTC0", 1);
  return static_cast<int>(run_and_report(argc, argv));
}

}  // namespace tebuild::cli
