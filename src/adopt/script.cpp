#include "tebuild/adopt/script.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

namespace tebuild::adopt {
namespace {

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(without_prefix(text, {"\xEF\xBB\xBF"})) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      const char first = rest_.front();
      if (std::isspace(static_cast<unsigned char>(first)) != 0) {
        take(1);
      } else if (first == '#') {
        take(rest_.find('\n'));
      } else if (first == '"' || first == '\'') {
        read_string();
      } else if (is_word_character(first)) {
        read_word();
      } else {
        add(Token::Kind::mark, rest_.starts_with("==") || rest_.starts_with("!=") ? 2 : 1);
      }
    }
    return std::move(tokens_);
  }

 private:
  static bool is_word_character(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
  }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  void add(Token::Kind kind, std::size_t size) {
    const int line = line_;
    tokens_.push_back({kind, std::string(take(size)), line});
  }

  void read_word() {
    std::size_t size = 0;
    while (size < rest_.size() && is_word_character(rest_[size])) ++size;
    const bool is_string_prefix = size <= 2 && size < rest_.size() &&
                                  rest_.find_first_not_of("rbfuRBFU") == size &&
                                  (rest_[size] == '"' || rest_[size] == '\'');
    if (is_string_prefix) {
      take(size);
    } else {
      add(Token::Kind::word, size);
    }
  }

  void read_string() {
    const bool is_triple = rest_.starts_with(std::string(3, rest_.front()));
    const std::string_view quote = take(is_triple ? 3 : 1);
    std::size_t size = 0;
    while (size < rest_.size() && !rest_.substr(size).starts_with(quote)) {
      if (rest_[size] == '\n' && !is_triple) break;
      size += rest_[size] == '\\' ? 2 : 1;
    }
    add(Token::Kind::string, size);
    take(quote.size());
  }

  std::string_view rest_;
  int line_ = 1;
  std::vector<Token> tokens_;
};

int depth_change(const Token& token) {
  if (token.is("(") || token.is("[") || token.is("{")) return 1;
  return token.is(")") || token.is("]") || token.is("}") ? -1 : 0;
}

std::vector<Call> find_calls(Tokens tokens) {
  std::vector<Call> calls;
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].is("(")) open.push_back(i);
    if (!tokens[i].is(")") || open.empty()) continue;
    const std::size_t bracket = open.back();
    open.pop_back();
    if (bracket == 0 || !tokens[bracket - 1].is_word()) continue;
    if (bracket > 1 && (tokens[bracket - 2].is("def") || tokens[bracket - 2].is("class"))) continue;
    const std::string& name = tokens[bracket - 1].text;
    calls.push_back({name.substr(name.rfind('.') + 1), tokens.subspan(bracket + 1, i - bracket - 1)});
  }
  return calls;
}

/// Up to a comma or the end of the brackets that it stands in. A statement also ends with its line.
Tokens first_expression(Tokens tokens, bool is_statement) {
  int depth = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const bool on_next_line = is_statement && i > 0 && tokens[i].line > tokens[i - 1].line;
    if (depth == 0 && (tokens[i].is(",") || depth_change(tokens[i]) < 0 || on_next_line))
      return tokens.first(i);
    depth += depth_change(tokens[i]);
  }
  return tokens;
}

}  // namespace

Script::Script(std::string_view text) : tokens_(Lexer(text).run()), calls_(find_calls(tokens_)) {}

Tokens Script::argument(const Call& call, std::string_view keyword, std::size_t position) const {
  Tokens rest = call.arguments;
  for (std::size_t number = 0; !rest.empty(); ++number) {
    const Tokens one = first_expression(rest, false);
    const bool has_keyword = one.size() > 2 && one[0].is_word() && (one[1].is("=") || one[1].is(":"));
    if (has_keyword ? one[0].is(keyword) : number == position)
      return value_of(one.subspan(has_keyword ? 2 : 0));
    rest = rest.subspan(std::min(one.size() + 1, rest.size()));
  }
  return {};
}

Tokens Script::value_of(Tokens expression) const {
  if (expression.size() != 1 || !expression[0].is_word()) return expression;
  int depth = 0;
  for (std::size_t i = 0; i + 2 < tokens_.size(); ++i) {
    depth += depth_change(tokens_[i]);
    if (depth != 0 || !tokens_[i].is(expression[0].text)) continue;
    const bool has_type = tokens_[i + 1].is(":") && i + 4 < tokens_.size();
    const std::size_t sign = i + (has_type ? 3 : 1);
    if (tokens_[sign].is("=")) return first_expression(tokens().subspan(sign + 1), true);
  }
  return expression;
}

Strings strings_in(Tokens tokens) {
  Strings texts;
  for (const Token& token : tokens) {
    if (token.is_string()) texts.push_back(token.text);
  }
  return texts;
}

std::string literal(Tokens expression) {
  return expression.size() == 1 && expression[0].is_string() ? expression[0].text : "";
}

}  // namespace tebuild::adopt
