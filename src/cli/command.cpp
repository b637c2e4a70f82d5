#include "tebuild/cli/command.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <limits>

#include "tebuild/base/log.hpp"
#include "tebuild/base/version.hpp"

namespace tebuild::cli {
namespace {

void add_verbosity(CLI::App& app) {
  app.add_flag_callback(
      "-q,--quiet", [] { log::set_level(log::Level::warn); }, "Show only warnings and errors");
  app.add_flag_callback(
      "-v,--verbose", [] { log::set_level(log::Level::debug); }, "Show every command and its output");
}

/// The name that `word` is a typo or the start of, or "".
std::string meant_by(const std::string& word, const Strings& names) {
  const auto longer =
      std::ranges::find_if(names, [&](const std::string& name) { return name.starts_with(word); });
  return word.size() > 1 && longer != names.end() ? *longer : closest(word, names);
}

Error unknown_option(const CLI::App& app, const std::string& word, const std::string& see_help) {
  Strings names;
  for (const CLI::Option* option : app.get_options()) {
    names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
  }
  const std::string given = word.substr(0, word.find('='));
  const std::string meant = meant_by(std::string(without_prefix(given, {"--", "-"})), names);
  return {ExitCode::usage, fmt::format("unknown option \"{}\"", printable(given)),
          meant.empty() ? see_help : fmt::format("did you mean \"--{}\"?", meant)};
}

/// CLI11 reports a missing argument before an unknown word, though that word is often the argument, mistyped.
Error usage_error(const CLI::App& app, const std::string& command_line, const CLI::ParseError& error) {
  const std::string see_help = fmt::format("see `{} --help`", command_line);
  Strings commands;
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
  for (const std::string& word : app.remaining()) {
    if (word == "--") break;
    if (word.starts_with('-')) return unknown_option(app, word, see_help);
    if (commands.empty()) continue;
    const std::string meant = meant_by(word, commands);
    return {ExitCode::usage, fmt::format("unknown command \"{}\"", printable(word)),
            suggest(meant.empty() ? word : meant, commands, "the commands are")};
  }
  const auto chosen = app.get_subcommands();
  if (chosen.empty()) return {ExitCode::usage, printable(error.what()), see_help};
  return usage_error(*chosen.front(), command_line + " " + chosen.front()->get_name(), error);
}

template <typename Value>
CLI::Option* add_named(CLI::App& app, const std::string& names, Value& value, const std::string& help) {
  const std::size_t blank = names.find(' ');
  CLI::Option* added = app.add_option(names.substr(0, blank), value, help);
  return blank == std::string::npos ? added : added->type_name(names.substr(blank + 1));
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
  // CLI11 reads the environment for all subcommands, so a sibling with the same variable would undo a flag.
  child->preparse_callback([parent = app_, child](std::size_t) {
    for (CLI::App* sibling : parent->get_subcommands([child](CLI::App* each) { return each != child; })) {
      for (CLI::Option* unused : sibling->get_options()) unused->envname("");
    }
  });
  return {child, chosen_};
}

Option Command::option(const std::string& names, std::string& value, const std::string& help) {
  return Option(add_named(*app_, names, value, help)->capture_default_str());
}

Option Command::option(const std::string& names, int& value, const std::string& help) {
  const auto is_count = CLI::Range(0, std::numeric_limits<int>::max()).description("");
  return Option(add_named(*app_, contains(names, " ") ? names : names + " N", value, help)->check(is_count));
}

Option Command::choice(const std::string& names, const Strings& values, const std::string& default_value,
                       const Setter& set, const std::string& help) {
  return Option(app_->add_option_function<std::string>(names, set, help)->default_str(default_value))
      .choices(values);
}

Option Command::option(const std::string& names, Strings& values, const std::string& help) {
  CLI::Option* added = add_named(*app_, names, values, help);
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
    throw usage_error(app, "tebuild", error);
  }
  if (chosen) return chosen();
  std::fputs(app.help().c_str(), stderr);
  return ExitCode::usage;
}

}  // namespace tebuild::cli
