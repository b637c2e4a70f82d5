#include "tebuild/packaging/marker.hpp"

#include <algorithm>
#include <cctype>

#include "tebuild/packaging/requirement.hpp"

namespace tebuild::packaging {
namespace {

bool is_word_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

/// pip parses some comparisons, and then fails when it evaluates them.
bool can_be_evaluated(const Marker& comparison) {
  const auto& [text, is_variable] = comparison.left.is_variable ? comparison.left : comparison.right;
  if (!is_variable || contains(comparison.left.text + comparison.right.text, "\\")) return false;
  if (comparison.op != "~=" && comparison.op != "===") return true;
  const bool is_version =
      (text.ends_with("_version") && text != "platform_version") || text == "platform_release";
  return is_version &&
         (!comparison.left.is_variable || parse_specifiers(comparison.op + comparison.right.text));
}

/// A recursive descent over the grammar of PEP 508.
class MarkerParser {
 public:
  explicit MarkerParser(std::string_view text) : rest_(text) {}

  std::optional<Marker> parse() {
    Marker marker = joined("or", 0);
    return malformed_ || !trim(rest_).empty() ? std::nullopt : std::optional(std::move(marker));
  }

 private:
  bool take(std::string_view token) {
    rest_ = trim(rest_);
    const bool runs_on = is_word_character(token.back()) && rest_.size() > token.size() &&
                         is_word_character(rest_[token.size()]);
    if (!rest_.starts_with(token) || runs_on) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  /// `and` binds more tightly than `or`.
  Marker joined(const std::string& op, int depth) {
    Marker all{op};
    do {
      all.terms.push_back(op == "or" ? joined("and", depth) : single(depth));
    } while (take(op));
    return all.terms.size() == 1 ? all.terms.front() : all;
  }

  Marker single(int depth) {
    constexpr int deepest = 32;
    if (depth < deepest && take("(")) {
      Marker inner = joined("or", depth + 1);
      malformed_ = !take(")") || malformed_;
      return inner;
    }
    Marker comparison{.left = operand()};
    for (const char* op : {"===", "==", "!=", "<=", ">=", "~=", "<", ">", "in", "not"}) {
      if (comparison.empty() && take(op)) comparison.op = op;
    }
    if (comparison.op == "not") comparison.op = take("in") ? "not in" : "";
    comparison.right = operand();
    malformed_ = malformed_ || comparison.empty() || !can_be_evaluated(comparison);
    return comparison;
  }

  Marker::Operand operand() {
    for (const char* name :
         {"python_version", "python_full_version", "os_name", "os.name", "sys_platform", "sys.platform",
          "platform_release", "platform_system", "platform_version", "platform.version", "platform_machine",
          "platform.machine", "platform_python_implementation", "platform.python_implementation",
          "python_implementation", "implementation_name", "implementation_version", "extra"}) {
      if (take(name)) return {replace_all(name, ".", "_"), true};
    }
    const bool is_quoted = rest_.starts_with('"') || rest_.starts_with('\'');
    const std::size_t end = is_quoted ? rest_.find(rest_[0], 1) : std::string_view::npos;
    malformed_ = malformed_ || end == std::string_view::npos;
    if (malformed_) return {};
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return {std::string(text)};
  }

  std::string_view rest_;
  bool malformed_ = false;
};

std::optional<bool> comparison_holds(const Marker& marker, const std::string& left,
                                     const std::string& right) {
  const std::string& op = marker.op;
  if (op == "in" || op == "not in") return contains(right, left) == (op == "in");
  if ((marker.left.is_variable ? marker.left : marker.right).text.ends_with("_version")) {
    const auto specifiers = parse_specifiers(op + right);
    const std::optional<Version> version = parse_version(left);
    if (specifiers && version) return specifiers->front().allows(*version);
  }
  if (op == "==" || op == "!=") return (left == right) == (op == "==");
  return std::nullopt;  // installers disagree on the order of texts
}

}  // namespace

bool Marker::mentions(std::string_view variable) const {
  return (left.is_variable && left.text == variable) || (right.is_variable && right.text == variable) ||
         std::ranges::any_of(terms, [&](const Marker& term) { return term.mentions(variable); });
}

std::optional<bool> Marker::holds_in(const std::map<std::string, std::string>& environment) const {
  if (!empty() && terms.empty()) {
    const auto value = [&](const Operand& operand) -> const std::string* {
      if (!operand.is_variable) return &operand.text;
      return environment.contains(operand.text) ? &environment.at(operand.text) : nullptr;
    };
    if (value(left) == nullptr || value(right) == nullptr) return std::nullopt;
    return comparison_holds(*this, *value(left), *value(right));
  }
  const bool decisive = op == "or";
  std::optional<bool> result = !decisive;
  for (const Marker& term : terms) {
    const std::optional<bool> holds = term.holds_in(environment);
    if (holds == decisive) return decisive;
    if (!holds) result.reset();
  }
  return result;
}

std::optional<Marker> parse_marker(std::string_view text) { return MarkerParser(text).parse(); }

std::string to_string(const Marker& marker) {
  const auto spelt = [](const Marker::Operand& operand) {
    const char* quote = operand.is_variable ? "" : contains(operand.text, "\"") ? "'" : "\"";
    return quote + operand.text + quote;
  };
  if (marker.terms.empty())
    return marker.empty() ? "" : join({spelt(marker.left), marker.op, spelt(marker.right)}, " ");
  Strings terms;
  for (const Marker& term : marker.terms) terms.push_back("(" + to_string(term) + ")");
  return join(terms, " " + marker.op + " ");
}

}  // namespace tebuild::packaging
