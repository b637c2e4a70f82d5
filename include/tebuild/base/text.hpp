#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tebuild {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

/// Keeps empty pieces, except that empty text has none.
Strings split(std::string_view text, char separator);
std::string join(const Strings& pieces, std::string_view separator);
std::string_view trim(std::string_view text);
/// Without the first of `prefixes` that it starts with.
std::string_view without_prefix(std::string_view text, std::initializer_list<std::string_view> prefixes);
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);
bool contains(const Strings& items, std::string_view item);
bool contains_any(std::string_view text, const Strings& parts);
/// A shell pattern, in which `*` also matches a slash.
bool matches_pattern(const std::string& pattern, const std::string& name);
bool matches_any(const Strings& patterns, const std::string& name);
/// The first few, and the number of the others.
std::string first_few(const Strings& items, std::size_t most = 3);

/// Control characters as escapes, so that a value cannot start a line of its own or steer a terminal.
std::string printable(std::string_view text);
/// Each line as "\n  | line", to follow a message.
std::string quoted_lines(std::string_view text);
/// A command as a person would type it. For display only: nothing runs it.
std::string shell_words(const Strings& argv);
/// "1.4 GB"
std::string human_size(std::uint64_t bytes);
/// "0.3 s", "4 min 05 s"
std::string human_duration(double seconds);
/// "1 wheel", "2 wheels"
std::string counted(std::size_t count, const std::string& noun);

/// The one of `names` that `word` is most likely a typo for, or "".
std::string closest(std::string_view word, const Strings& names, std::size_t most_edits = 2);
/// `did you mean "x"?`, or else a list of the names after `lead`.
std::string suggest(std::string_view word, const Strings& names, std::string_view lead);
/// "a, b and c", cut short when there are many.
std::string listed(const Strings& names);

}  // namespace tebuild
