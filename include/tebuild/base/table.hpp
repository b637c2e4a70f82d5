#pragma once

#include <string>
#include <vector>

#include <string_view>
#include "tebuild/base/text.hpp"

namespace tebuild {

/// Cells are plain text; each renderer escapes them for its medium.
struct Table {
  Strings header;
  std::vector<Strings> rows;
};

std::string as_text(const Table& table);
std::string as_markdown(const Table& table);
std::string markdown_escape(std::string_view text);

std::string escape_html(std::string_view text);
std::string as_html(const Table& table);

}  // namespace tebuild
