#include "tebuild/base/table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tebuild {
namespace {

std::size_t character_count(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

std::string markdown_row(const Strings& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) line += " " + markdown_escape(cell) + " |";
  return line + "\n";
}

}  // namespace

std::string as_text(const Table& table) {
  std::vector<Strings> lines = {table.header};
  lines.insert(lines.end(), table.rows.begin(), table.rows.end());
  std::vector<std::size_t> widths;
  for (Strings& cells : lines) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (std::size_t i = 0; i < cells.size(); ++i) {
      cells[i] = printable(cells[i]);
      widths[i] = std::max(widths[i], character_count(cells[i]));
    }
  }
  std::string text;
  for (const Strings& cells : lines) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      line.append(cells[i]).append(widths[i] + 2 - character_count(cells[i]), ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

std::string as_markdown(const Table& table) {
  std::string text = markdown_row(table.header) + markdown_row(Strings(table.header.size(), "---"));
  for (const Strings& cells : table.rows) text += markdown_row(cells);
  return text;
}

std::string markdown_escape(std::string_view text) {
  const std::string shown = printable(text);
  const auto is_alnum = [&](std::size_t i) {
    return i < shown.size() && std::isalnum(static_cast<unsigned char>(shown[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    // An underscore inside a word, as in x86_64, starts no emphasis.
    const bool special = shown[i] == '_'
                             ? !(is_alnum(i - 1) && is_alnum(i + 1))
                             : std::string_view("\\`*[]<>|&~$").find(shown[i]) != std::string_view::npos;
    if (special) escaped += '\\';
    escaped += shown[i];
  }
  return escaped;
}

std::string escape_html(std::string_view text) {
  std::string escaped = replace_all(text, "&", "&amp;");
  escaped = replace_all(replace_all(escaped, "<", "&lt;"), ">", "&gt;");
  return replace_all(replace_all(escaped, "\"", "&quot;"), "'", "&#39;");
}

std::string as_html(const Table& table) {
  const auto row_of = [](std::string_view tag, const Strings& cells) {
    std::string row = "<tr>";
    for (const std::string& cell : cells) row += fmt::format("<{0}>{1}</{0}>", tag, escape_html(cell));
    return row + "</tr>\n";
  };
  std::string html = "<table>\n" + row_of("th", table.header);
  for (const Strings& row : table.rows) html += row_of("td", row);
  return html + "</table>\n";
}

}  // namespace tebuild
