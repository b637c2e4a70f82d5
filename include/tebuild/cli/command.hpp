#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tebuild/base/error.hpp"
#include "tebuild/base/named_enum.hpp"
#include "tebuild/base/text.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace tebuild::cli {

// CLI11 is header-only and takes longer to compile than any file of ours, so one file includes it.

class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}
  Option& required();
  Option& choices(const Strings& values);
  Option& from_environment(const std::string& variable);
  /// Of a repeatable option: it also takes all the words that follow it.
  Option& takes_many();
  Option& excludes(const Option& other);

 private:
  CLI::Option* option_;
};

class Command {
 public:
  using Action = std::function<ExitCode()>;

  Command(CLI::App* app, Action* chosen) : app_(app), chosen_(chosen) {}

  /// `example` is a command line for the end of `--help`.
  Command subcommand(const std::string& name, const std::string& summary, const std::string& example);
  /// `names` is as in --help: "--out DIR". One without dashes is positional. The variable must live as long
  /// as the action.
  Option option(const std::string& names, std::string& value, const std::string& help);
  /// A count, so a negative number is wrong usage.
  Option option(const std::string& names, int& value, const std::string& help);
  /// Repeatable, one value each time; a positional one takes all that are left.
  Option option(const std::string& names, Strings& values, const std::string& help);
  /// Takes the enum's names, and shows the variable's first value as the default.
  template <NamedEnum Enum>
  Option option(const std::string& names, Enum& value, const std::string& help) {
    return choice(names, names_of<Enum>(), name_of(value), setter<Enum>(value), help);
  }
  template <NamedEnum Enum>
  Option option(const std::string& names, std::optional<Enum>& value, const std::string& help) {
    return choice(names, names_of<Enum>(), "", setter<Enum>(value), help);
  }
  Option flag(const std::string& names, bool& value, const std::string& help);
  void on_run(Action action);

 private:
  using Setter = std::function<void(const std::string&)>;

  template <NamedEnum Enum, typename Variable>
  static Setter setter(Variable& value) {
    return [&value](const std::string& name) { value = parse_enum<Enum>(name).value(); };
  }
  Option choice(const std::string& names, const Strings& values, const std::string& default_value,
                const Setter& set, const std::string& help);

  CLI::App* app_;
  Action* chosen_;
};

/// Parses the arguments against the commands that `define` adds, and runs the one chosen.
ExitCode parse_and_run(int argc, const char* const* argv, void (*define)(Command& root));

}  // namespace tebuild::cli
