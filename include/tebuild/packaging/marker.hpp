#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tebuild::packaging {

/// An environment marker of PEP 508: a comparison, or the `and` or `or` of several markers. The default one
/// is empty, and always holds.
struct Marker {
  struct Operand {
    std::string text;
    bool is_variable = false;
  };
  std::string op;  // "and", "or", or a comparison's, such as ">=" and "not in"
  Operand left;
  Operand right;
  std::vector<Marker> terms;

  bool empty() const { return op.empty(); }
  bool mentions(std::string_view variable) const;
  /// Nothing if the answer depends on a variable that `environment` does not have.
  std::optional<bool> holds_in(const std::map<std::string, std::string>& environment) const;
};

/// Nothing for text that pip refuses.
std::optional<Marker> parse_marker(std::string_view text);
/// Markers that differ only in blanks and quotes give the same text.
std::string to_string(const Marker& marker);

}  // namespace tebuild::packaging
