#include "tebuild/model/sm.hpp"

#include <algorithm>

#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::model {
namespace {

const char* ptx_mark(const SmList& list, const Sm& sm) { return list.ptx.contains(sm) ? "+PTX" : ""; }

}  // namespace

void SmList::add(const SmList& other) {
  native.insert(other.native.begin(), other.native.end());
  ptx.insert(other.ptx.begin(), other.ptx.end());
}

bool SmList::includes(const SmList& other) const {
  return std::ranges::includes(native, other.native) && std::ranges::includes(ptx, other.ptx);
}

std::optional<Sm> parse_sm(std::string_view text) {
  const std::string lower = lowercase(text);
  std::string digits(without_prefix(lower, {"sm_", "sm-", "sm"}));
  Sm sm;
  if (digits.ends_with('a') || digits.ends_with('f')) {
    sm.suffix = digits.back();
    digits.pop_back();
  }
  if (digits.size() > 2 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
  if (!packaging::is_number(digits) || digits.size() < 2 || digits.size() > 3 || digits[0] == '0')
    return std::nullopt;
  sm.number = static_cast<unsigned>(std::stoul(digits));
  return sm;
}

std::optional<SmList> parse_sm_list(std::string_view text) {
  SmList list;
  for (const std::string& piece : split(replace_all(replace_all(trim(text), ",", ";"), " ", ";"), ';')) {
    if (piece.empty()) continue;
    const bool with_ptx = lowercase(piece).ends_with("+ptx");
    const std::optional<Sm> sm = parse_sm(piece.substr(0, with_ptx ? piece.rfind('+') : piece.size()));
    if (!sm) return std::nullopt;
    list.native.insert(*sm);
    if (with_ptx) list.ptx.insert(*sm);
  }
  return list;
}

std::optional<SmSet> parse_sm_set(std::string_view text) {
  const std::optional<SmList> list = parse_sm_list(text);
  return list ? std::optional(list->native) : std::nullopt;
}

std::string to_string(const Sm& sm) {
  return std::to_string(sm.number) + std::string(sm.suffix != 0 ? 1 : 0, sm.suffix);
}

std::string to_string(const SmSet& set) { return join(sm_names(set), ";"); }

std::string to_string(const SmList& list) {
  Strings names;
  for (const Sm& sm : list.native) names.push_back(to_string(sm) + ptx_mark(list, sm));
  return join(names, ";");
}

Strings sm_names(const SmSet& set) {
  Strings names;
  for (const Sm& sm : set) names.push_back(to_string(sm));
  return names;
}

std::string dotted(const SmSet& set) { return dotted(SmList{set, {}}); }

std::string dotted(const SmList& list) {
  Strings names;
  for (const Sm& sm : list.native) {
    names.push_back(std::to_string(sm.number / 10) + "." + to_string(Sm{sm.number % 10, sm.suffix}) +
                    ptx_mark(list, sm));
  }
  return join(names, ";");
}

}  // namespace tebuild::model
