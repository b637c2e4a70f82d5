#include "tebuild/cli/command.hpp"

#include <CLI/CLI.hpp>

#include "tebuild/base/log.hpp"
#include "tebuild/base/version.hpp"

namespace tebuild::cli {
namespace {

void add_verbosity(CLI::App& app) {
  app.add_flag_callback(
      "-q,--quiet", [] { log::set_level(log::Level::warning); }, "Show only warnings and errors");
  app.add_flag_callback(
      "-v,--verbose", [] { log::set_level(log::Level::debug); }, "Show every command and its output");
}

}  // namespace

Option& Option::required() {
  option_->required();
  return *this;
}

Option& Option::choices(const Strings& values) {
  option_->check(CLI::IsMember(values).description(""))->type_name(join(values, "|"));
  return *this;
}

Option& Option::value_name(const std::string& name) {
  option_->type_name(name);
  return *this;
}

Option& Option::from_environment(const std::string& variable) {
  option_->envname(variable);
  return *this;
}

Option& Option::takes_many() {
  option_->allow_extra_args(true);
  return *this;
}

Option& Option::excludes(const Option& other) {
  option_->excludes(other.option_);
  return *this;
}

Command Command::subcommand(const std::string& name, const std::string& summary, const std::string& example) {
  CLI::App* child = app_->add_subcommand(name, summary);
  child->footer("Example:\n  " + example);
  add_verbosity(*child);
  return {child, chosen_};
}

Option Command::option(const std::string& names, std::string& value, const std::string& help) {
  return Option(app_->add_option(names, value, help)->capture_default_str());
}

Option Command::option(const std::string& names, int& value, const std::string& help) {
  return Option(app_->add_option(names, value, help)->type_name("N"));
}

Option Command::option(const std::string& names, Strings& values, const std::string& help) {
  CLI::Option* added = app_->add_option(names, values, help);
  if (names.starts_with('-')) added->allow_extra_args(false);
  return Option(added);
}

Option Command::flag(const std::string& names, bool& value, const std::string& help) {
  return Option(app_->add_flag(names, value, help));
}

void Command::on_run(Action action) {
  // CLI11 calls the innermost subcommand back first, and that one wins.
  app_->callback([chosen = chosen_, action = std::move(action)] {
    if (!*chosen) *chosen = action;
  });
}

ExitCode parse_and_run(int argc, const char* const* argv, void (*define)(Command& root)) {
  CLI::App app("Builds, proves and publishes CUDA and PyTorch extension wheels from one YAML file.",
               "tebuild");
  app.set_version_flag("--version", std::string("tebuild ") + tebuild_version());
  app.require_subcommand(0, 1);
  add_verbosity(app);
  Command::Action chosen;
  Command root(&app, &chosen);
  define(root);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitCode::ok;
  } catch (const CLI::ParseError& error) {
    const auto given = app.get_subcommands();
    throw Error(ExitCode::usage, error.what(),
                "see `tebuild " + (given.empty() ? "" : given.front()->get_name() + " ") + "--help`");
  }
  if (chosen) return chosen();
  std::fputs(app.help().c_str(), stderr);
  return ExitCode::usage;
}

}  // namespace tebuild::cli
