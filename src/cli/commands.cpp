#include "tebuild/cli/commands.hpp"

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <system_error>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/log.hpp"

namespace tebuild::cli {
namespace {

void define_commands(Command& root) {
  // Release files
  add_matrix(root);
  add_validate(root);
  add_diff(root);
  add_outdated(root);

  // Building
  add_wheel(root);
  add_test(root);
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
  add_which(root);

  // Setting up
  add_init(root);
  add_doctor(root);
}

/// Prints the exception that is being handled, and returns its exit code.
ExitCode report_current_exception() {
  try {
    throw;
  } catch (const FindingsError& error) {
    for (const Diagnostic& finding : error.findings()) std::fputs(as_text(finding).c_str(), stderr);
    return error.code();
  } catch (const Error& error) {
    const std::string fix = error.remedy().empty() ? "" : "\n  fix: " + error.remedy();
    log::error("{}{}{}", error.what(), quoted_lines(error.excerpt), fix);
    return error.code();
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);  // the logger may need memory
    return ExitCode::environment;
  } catch (const std::system_error& error) {
    log::error("{}", error.what());
    return ExitCode::environment;
  } catch (const std::exception& error) {
    log::error("unexpected failure: {}", error.what());
    return ExitCode::failed;
  }
}

/// For an exception that leaves a worker thread or a destructor, as running out of memory can anywhere.
[[noreturn]] void report_and_exit() {
  if (!std::current_exception()) std::abort();
  std::_Exit(static_cast<int>(report_current_exception()));
}

}  // namespace

int run(int argc, const char* const* argv) {
  // libzip passes every time through the local clock, which skips an hour each spring.
  setenv("TZ", "UTC0", 1);
  std::set_terminate(report_and_exit);
  try {
    const ExitCode code = parse_and_run(argc, argv, define_commands);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Error(ExitCode::environment, "cannot write the result to standard output");
    }
    return static_cast<int>(code);
  } catch (const std::exception&) {
    return static_cast<int>(report_current_exception());
  }
}

}  // namespace tebuild::cli
