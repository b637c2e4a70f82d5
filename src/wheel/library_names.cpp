#include "tebuild/wheel/library_names.hpp"

#include <algorithm>

#include "tebuild/wheel/libraries.hpp"

namespace tebuild::wheel {
namespace {

constexpr std::size_t longest_name_part = 48;  // before ".so", and from there on
constexpr std::size_t most_library_names = 256;
constexpr std::string_view string_ends("\0\"'", 3);

}  // namespace

void LibraryNames::note(std::string_view bytes) {
  // Each place is searched once, when the bytes that follow it are known.
  constexpr std::size_t reach = longest_name_part;
  const std::string seam = tail_ + std::string(bytes.substr(0, 2 * reach));
  search(seam, tail_.size() - std::min(tail_.size(), reach), std::min(seam.size(), tail_.size() + reach));
  if (bytes.size() > 2 * reach) search(bytes, reach, bytes.size());
  const std::string_view last = bytes.size() > 2 * reach ? bytes : std::string_view(seam);
  tail_ = last.substr(last.size() - std::min(last.size(), 2 * reach));
}

std::map<std::string, unsigned> LibraryNames::finish() && {
  note(std::string(2 * longest_name_part, ' '));
  return std::move(counts_);
}

void LibraryNames::search(std::string_view text, std::size_t from, std::size_t to) {
  for (std::size_t at = text.find(".so", from); at < to; at = text.find(".so", at + 1)) {
    if (text.size() - at <= longest_name_part) return;
    const std::size_t earliest = at - std::min(at, longest_name_part);
    const std::size_t before =
        text.substr(earliest, at - earliest).find_last_of(std::string_view("\0\"'/", 4));
    if (before == std::string_view::npos || !text.substr(earliest + before + 1).starts_with("lib")) continue;
    const std::size_t start = earliest + before + 1;
    const std::string_view rest = text.substr(at + 3, longest_name_part - 3);
    const std::size_t digits = rest.find_first_not_of(".0123456789");
    if (digits == std::string_view::npos) continue;
    const bool is_whole = string_ends.find(rest[digits]) != std::string_view::npos;
    if (!is_whole && !contains("%{*", rest.substr(digits, 1))) continue;
    const std::string name = std::string(text.substr(start, at + 3 - start)) +
                             std::string(is_whole ? rest.substr(0, digits) : ".");
    if (counts_.size() < most_library_names && cuda_library_named(name) != nullptr) ++counts_[name];
  }
}

}  // namespace tebuild::wheel
