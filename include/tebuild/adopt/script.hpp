#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/text.hpp"

namespace tebuild::adopt {

struct Token {
  enum class Kind : std::uint8_t { word, string, mark };

  Kind kind = Kind::mark;
  std::string text;  // of a string, without its quotes; a Python word includes its dots
  int line = 0;

  bool is_word() const { return kind == Kind::word; }
  bool is_string() const { return kind == Kind::string; }
  bool is(std::string_view word_or_mark) const { return !is_string() && text == word_or_mark; }
};
using Tokens = std::span<const Token>;

struct Call {
  std::string name;  // without what it is a member of: `setup` for `setuptools.setup`
  Tokens arguments;
};

/// The tokens and calls of a build script, without its comments. It is never run, and any text is accepted.
class Script {
 public:
  /// Meson's strings, comments and calls are written like Python's.
  explicit Script(std::string_view text);
  Script(const Script&) = delete;  // the calls point into the tokens
  Script(Script&&) = default;

  Tokens tokens() const { return tokens_; }
  const std::vector<Call>& calls() const { return calls_; }

  /// The argument with this keyword, or else the one at `position`. A variable gives what it was assigned.
  Tokens argument(const Call& call, std::string_view keyword, std::size_t position = SIZE_MAX) const;

 private:
  Tokens value_of(Tokens expression) const;

  std::vector<Token> tokens_;
  std::vector<Call> calls_;
};

Strings strings_in(Tokens tokens);
/// The text of an expression that is one string and nothing else; otherwise "".
std::string literal(Tokens expression);

}  // namespace tebuild::adopt
