#include "tebuild/wheel/mangling.hpp"

#include <algorithm>
#include <charconv>

#include "tebuild/base/text.hpp"

// The grammar is that of the Itanium C++ ABI, section 5.1.

namespace tebuild::wheel {
namespace {

constexpr std::string_view numerals = "0123456789";

void drop(std::string_view& text, std::size_t count) { text.remove_prefix(std::min(count, text.size())); }
bool starts_with_one_of(std::string_view text, std::string_view letters) {
  return text.find_first_of(letters) == 0;
}

/// Takes a length and that many characters.
std::string_view take_identifier(std::string_view& text) {
  std::size_t size = 0;
  std::from_chars(text.begin(), text.end(), size);
  drop(text, text.find_first_not_of(numerals));
  const std::string_view identifier = text.substr(0, size);
  drop(text, size);
  return identifier;
}

/// Whether `Ss`, the old std::string, stands outside the identifiers.
bool has_old_string(std::string_view text) {
  while (!text.empty() && !text.starts_with("Ss")) {
    if (starts_with_one_of(text, numerals)) {
      take_identifier(text);
      continue;
    }
    // After these letters, digits are no length: S1_, T0_, A16_, C1, D2, and literals such as Li64E.
    const char letter = text.front();
    drop(text, 1);
    if (letter == 'L' && starts_with_one_of(text, "abchijlmstxy")) drop(text, text.find('E'));
    if ((letter == 'S' || letter == 'T' || letter == 'A') && starts_with_one_of(text, numerals)) {
      drop(text, text.find('_'));
    }
    if ((letter == 'C' || letter == 'D') && starts_with_one_of(text, numerals)) drop(text, 1);
  }
  return !text.empty();
}

}  // namespace

std::vector<std::string_view> qualified_name(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return {symbol};
  drop(symbol, 2);
  // Virtual tables, type information, thread-local wrappers and guards of what follows.
  while (starts_with_one_of(symbol, "TG")) drop(symbol, 2);
  if (symbol.starts_with('Z')) drop(symbol, 1);
  const bool nested = symbol.starts_with('N');
  if (nested) drop(symbol, symbol.find_first_not_of("NKVrRO"));
  if (symbol.starts_with('S')) return {"std"};
  std::vector<std::string_view> names;
  while (starts_with_one_of(symbol, numerals) && (nested || names.empty())) {
    names.push_back(take_identifier(symbol));
  }
  return names;
}

std::string_view owner_of(std::string_view symbol) {
  const std::vector<std::string_view> names = qualified_name(symbol);
  if (names.empty()) return "std";  // operator new, and the type information of int
  return names.size() > 1 ? names[0]
                          : names[0].substr(0, names[0].find('_', names[0].find_first_not_of('_')));
}

std::optional<bool> cxx11_abi_of(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::nullopt;
  if (contains(symbol, "St7__cxx11") || contains(symbol, "B5cxx11")) return true;
  if (contains(symbol, "Ss") && has_old_string(symbol)) return false;
  return std::nullopt;
}

}  // namespace tebuild::wheel
