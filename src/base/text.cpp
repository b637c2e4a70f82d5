#include "tebuild/base/text.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cmath>

namespace tebuild {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min(std::min(cost[i - 1][j], cost[i][j - 1]) + 1,
                            cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

Strings split(std::string_view text, char separator) {
  Strings pieces;
  if (text.empty()) return pieces;
  for (;;) {
    const std::size_t end = text.find(separator);
    pieces.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string join(const Strings& pieces, std::string_view separator) {
  std::string text;
  for (const std::string& piece : pieces) {
    if (&piece != &pieces.front()) text += separator;
    text += piece;
  }
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string_view without_prefix(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (text.starts_with(prefix)) return trim(text.substr(prefix.size()));
  }
  return text;
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string uppercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; !from.empty() && (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool contains(const Strings& items, std::string_view item) {
  return std::ranges::find(items, item) != items.end();
}

bool contains_any(std::string_view text, const Strings& parts) {
  return std::ranges::any_of(parts, [&](const std::string& part) { return contains(text, part); });
}

bool matches_pattern(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool matches_any(const Strings& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& each) { return matches_pattern(each, name); });
}

std::string first_few(const Strings& items, std::size_t most) {
  if (items.size() <= most) return join(items, ", ");
  const Strings first(items.begin(), items.begin() + static_cast<std::ptrdiff_t>(most));
  return fmt::format("{} and {} more", join(first, ", "), items.size() - most);
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\n') {
      result += "\\n";
    } else if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += c;
    }
  }
  return result;
}

std::string quoted_lines(std::string_view text) {
  std::string quoted;
  for (const std::string& line : split(text, '\n')) {
    if (!line.empty()) quoted += "\n  | " + printable(replace_all(line, "\t", "    "));
  }
  return quoted;
}

std::string shell_words(const Strings& argv) {
  Strings words;
  for (const std::string& word : argv) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
      return std::isalnum(c) != 0 ||
             std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
    });
    words.push_back(plain ? word : "'" + replace_all(word, "'", "'\\''") + "'");
  }
  return join(words, " ");
}

std::string human_size(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1000;
  for (const char* unit : {"kB", "MB", "GB"}) {
    if (size < 999.95) return fmt::format("{:.1f} {}", size, unit);
    size /= 1000;
  }
  return fmt::format("{:.1f} TB", size);
}

std::string counted(std::size_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string human_duration(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f} s", seconds);
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string closest(std::string_view word, const Strings& names, std::size_t most_edits) {
  constexpr std::size_t longest_word = 200;
  constexpr std::size_t most_names = 500;
  if (word.size() > longest_word || names.size() > most_names) return {};
  const std::string lower = lowercase(word);
  std::string best;
  std::size_t fewest = std::min(most_edits, (word.size() + 1) / 3) + 1;
  for (const std::string& name : names) {
    if (std::max(name.size(), word.size()) - std::min(name.size(), word.size()) >= fewest) continue;
    if (const std::size_t edits = edit_distance(lower, lowercase(name)); edits < fewest) {
      fewest = edits;
      best = name;
    }
  }
  return best;
}

std::string suggest(std::string_view word, const Strings& names, std::string_view lead) {
  const std::string best = closest(word, names);
  return best.empty() ? fmt::format("{} {}", lead, listed(names)) : fmt::format("did you mean \"{}\"?", best);
}

std::string listed(const Strings& names) {
  constexpr std::size_t most_shown = 48;
  if (names.size() < 2) return names.empty() ? "none" : names.front();
  const bool cut = names.size() > most_shown;
  const Strings first(names.begin(), cut ? names.begin() + most_shown : names.end() - 1);
  return join(first, ", ") + " and " +
         (cut ? fmt::format("{} more", names.size() - most_shown) : names.back());
}

}  // namespace tebuild
