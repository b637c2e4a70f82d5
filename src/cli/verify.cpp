#include "tebuild/wheel/verify.hpp"

#include <fmt/core.h>

#include <memory>

#include "tebuild/cli/commands.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {

void add_verify(Command& root) {
  const auto files = std::make_shared<Strings>();
  Command command =
      root.subcommand("verify", "Hold wheels' contents against their names", "tebuild verify dist/*/*.whl");
  command.option("wheels", *files, "The wheels, which are also checked as a set")
      .required()
      .value_name("WHEEL");
  command.on_run([files] {
    sys::catch_interrupts();
    std::vector<wheel::Candidate> wheels;
    for (const std::string& file : *files) wheels.push_back({file});
    const Diagnostics findings = wheel::verify(wheels);
    for (const Diagnostic& finding : findings) fmt::print("{}", as_text(finding));
    return has_errors(findings) ? ExitCode::failed : ExitCode::ok;
  });
}

}  // namespace tebuild::cli
