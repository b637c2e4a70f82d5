#include "tebuild/upstream/file_edits.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>

#include "tebuild/config/compatibility.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::upstream {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// One edit of a text. The parser tells only where a value starts, so this finds where it ends.
class TextEdit {
 public:
  explicit TextEdit(std::string text)
      : text_(std::move(text)),
        first_(text_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0),
        newline_(contains(text_, "\r\n") ? "\r\n"
                 : contains(text_, "\r") ? "\r"
                                         : "\n"),
        is_json_(at(skip_blanks(first_)) == '{') {}

  std::string append(const config::Node& list, const Addition& item) {
    const config::Node& neighbour = list.items.empty() ? list : *list.items.back();
    const bool follows_quotes = item.is_string() && neighbour.quoted && !is_json_;
    const std::string quote(1, at(start_of(neighbour)) == '\'' ? '\'' : '"');
    const std::string written = follows_quotes ? quote + item.get<std::string>() + quote : flow(item);
    const std::size_t start = start_of(list);
    if (list.is_list())
      return at(start) == '[' ? add_to_flow(start, written) : add_to_block(start, "- " + written);
    if (list.is_map() && at(start) != '{') return add_to_block(mark_as_item(start), "- " + written);
    text_.insert(list.is_map() ? flow_end(start).closer + 1 : scalar_end(start), ", " + written + "]");
    return text_.insert(start, "[");
  }

  std::string add_field(const config::Node& map, const std::string& key, const Addition& value) {
    const std::size_t start = start_of(map);
    if (at(start) == '{') return add_to_flow(start, flow(key) + ": " + flow(value));
    const std::string gap = column_of(start) == 0 ? newline_ : "";
    return add_to_block(start, gap + flow(key) + ":" + block(value, column_of(start) + 2));
  }

  /// The parser places an empty value at its key.
  std::string fill(const config::Node& empty, const Addition& value) {
    const std::size_t after_colon = text_.find(':', start_of(empty)) + 1;
    const std::size_t word = std::min(text_.find_first_not_of(' ', after_colon), text_.size());
    const std::size_t end = contains("~nN", std::string(1, at(word))) ? scalar_end(word) : after_colon;
    return text_.replace(after_colon, end - after_colon, " " + flow(value));
  }

 private:
  char at(std::size_t place) const { return place < text_.size() ? text_[place] : '\0'; }
  std::size_t line_end(std::size_t place) const {
    return std::min(text_.find_first_of("\r\n", place), text_.size());
  }
  std::size_t next_line(std::size_t place) const {
    const std::size_t end = line_end(place);
    return std::min(end + (at(end) == '\r' && at(end + 1) == '\n' ? 2 : 1), text_.size());
  }
  std::size_t column_of(std::size_t place) const {
    return place - std::max(text_.find_last_of("\r\n", place) + 1, first_);
  }

  std::size_t skip_blanks(std::size_t place) const {
    while (place < text_.size() && contains(" \t\r\n#", std::string(1, at(place))))
      place = at(place) == '#' ? line_end(place) : place + 1;
    return place;
  }

  /// After its anchor or tag.
  std::size_t start_of(const config::Node& node) const {
    std::size_t place = first_;
    for (int line = 1; line < node.line; ++line) place = next_line(place);
    place += static_cast<std::size_t>(node.column - 1);
    while (at(place) == '&' || at(place) == '!') place = skip_blanks(text_.find_first_of(" \t\r\n", place));
    return place;
  }

  /// An unquoted value is taken to be one word, as versions are.
  std::size_t scalar_end(std::size_t start) const {
    const char quote = at(start);
    if (quote != '"' && quote != '\'')
      return std::min(text_.find_first_of(" \t\r\n,]}", start), text_.size());
    std::size_t place = start + 1;
    for (; place < text_.size(); ++place) {
      const bool escapes = quote == '"' ? at(place) == '\\' : at(place) == quote && at(place + 1) == quote;
      if (!escapes && at(place) == quote) break;
      place += escapes ? 1 : 0;
    }
    return place + 1;
  }

  struct FlowEnd {
    std::size_t last;  // the last character of its contents, or its opener
    std::size_t closer;
  };
  FlowEnd flow_end(std::size_t opener) const {
    FlowEnd end{opener, opener + 1};
    for (int depth = 1; end.closer < text_.size(); end.last = end.closer++) {
      if (contains(" \t\r\n", std::string(1, at(end.closer)))) end.closer = skip_blanks(end.closer);
      const char c = at(end.closer);
      if ((c == '"' || c == '\'') && contains("[{,:", std::string(1, at(end.last))))
        end.closer = scalar_end(end.closer) - 1;
      depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
      if (depth == 0) break;
    }
    return end;
  }

  std::string add_to_flow(std::size_t opener, const std::string& entry) {
    const auto [last, closer] = flow_end(opener);
    if (last == opener) return text_.insert(opener + 1, entry);
    const bool has_comma = at(last) == ',';
    if (closer < line_end(last)) return text_.insert(last + 1, has_comma ? " " + entry + "," : ", " + entry);
    const std::string indent(column_of(skip_blanks(opener + 1)), ' ');
    text_.insert(line_end(last), newline_ + indent + entry + (has_comma ? "," : ""));
    return text_.insert(last + 1, has_comma ? "" : ",");
  }

  /// `start` is the first dash or key. The comments after the last entry stay below the new one.
  std::string add_to_block(std::size_t start, const std::string& entry) {
    const std::size_t indent = column_of(start);
    std::size_t end = line_end(start);
    for (std::size_t line = next_line(start); line < text_.size(); line = next_line(line)) {
      const std::string_view whole = std::string_view(text_).substr(line, line_end(line) - line);
      const std::string_view content = trim(whole);
      const std::size_t depth = whole.find_first_not_of(' ');
      if (content.empty() || (content.starts_with('#') && depth <= indent)) continue;
      const bool is_next_entry = at(start) == '-' ? content == "-" || content.starts_with("- ") : true;
      if (depth < indent || (depth == indent && !is_next_entry) || whole.starts_with("...") ||
          whole.starts_with("---"))
        break;
      end = line_end(line);
    }
    return text_.insert(end, newline_ + std::string(indent, ' ') + entry);
  }

  /// Turns a block mapping into a list of one, and returns the place of its dash.
  std::size_t mark_as_item(std::size_t start) {
    if (column_of(start) < 2)
      throw Error("a mapping that stands for a list cannot be added to", "write it as a list");
    text_[start - 2] = '-';
    return start - 2;
  }

  std::string flow(const Addition& value) const {
    if (!value.is_structured()) {
      const std::string text = value.is_string() ? value.get<std::string>() : "";
      return !is_json_ && !text.empty() && sys::is_plain_name(text) && !text.starts_with('-') &&
                     lowercase(text) != "null"
                 ? text
                 : value.dump();
    }
    Strings entries;
    for (const auto& entry : value.items())
      entries.push_back((value.is_object() ? flow(entry.key()) + ": " : "") + flow(entry.value()));
    return value.is_object() ? "{" + join(entries, ", ") + "}" : "[" + join(entries, ", ") + "]";
  }

  /// What follows a key's colon.
  std::string block(const Addition& value, std::size_t indent) const {
    if (value.empty() || !(value.is_object() || value.front().is_object())) return " " + flow(value);
    std::string text;
    for (const auto& entry : value.items()) {
      text += newline_ + std::string(indent, ' ');
      text += value.is_object() ? flow(entry.key()) + ":" + block(entry.value(), indent + 2)
                                : "- " + flow(entry.value());
    }
    return text;
  }

  std::string text_;
  std::size_t first_;
  std::string newline_;
  bool is_json_;
};

std::string add_at(std::string text, const Strings& path, const Addition& value) {
  const config::Document document("", text);
  const config::Node* parent = &document.root();
  for (std::size_t i = 0; i + 1 < path.size(); ++i) parent = parent->find(path[i]);
  const config::Node* node = parent->find(path.back());
  if (node == nullptr) return TextEdit(text).add_field(*parent, path.back(), value);
  if (node->is_null()) return TextEdit(text).fill(*node, value);
  const auto add_below = [&](const std::string& key, const Addition& inner) {
    Strings longer = path;
    longer.push_back(key);
    text = add_at(std::move(text), longer, inner);
  };
  if (value.is_object() && node->is_map()) {
    for (const auto& entry : value.items()) add_below(entry.key(), entry.value());
  }
  if (!value.is_array() || value.empty()) return text;
  if (node->is_map() &&
      !value.front().is_object()) {  // The list is for both arches, and the file has one for each.
    for (const std::string& arch : config::architectures()) add_below(arch, value);
    return text;
  }
  Addition rest = value;
  rest.erase(0);
  return add_at(with_item(text, *node, value.front()), path, rest);
}

}  // namespace

std::string with_item(const std::string& text, const config::Node& list, const Addition& item) {
  return TextEdit(text).append(list, item);
}

std::string with_additions(std::string text, const Addition& sections) {
  for (const auto& section : sections.items())
    text = add_at(std::move(text), {section.key()}, section.value());
  return text;
}

/// YAML's rule: a file starts with a byte order mark or with ASCII.
const char* encoding_of(const std::string& bytes) {
  const auto is_zero = [&](std::size_t i) { return i < bytes.size() && bytes[i] == '\0'; };
  if (is_zero(0) && is_zero(1)) return "UTF-32BE";
  if (is_zero(2) && is_zero(3)) return "UTF-32LE";
  if (is_zero(0) || bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  return is_zero(1) || bytes.starts_with("\xFF\xFE") ? "UTF-16LE" : "UTF-8";
}

std::string recoded(std::string bytes, const char* from, const char* to) {
  if (std::string_view(from) == to) return bytes;
  std::string result(4 * bytes.size(), '\0');
  char* input = bytes.data();
  char* output = result.data();
  std::size_t unread = bytes.size();
  std::size_t room = result.size();
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &input, &unread, &output, &room);
    iconv_close(converter);
  }
  if (unread > 0)
    throw Error(fmt::format("cannot convert the file from {} to {}", from, to), "save it as UTF-8");
  result.resize(result.size() - room);
  return result;
}

}  // namespace tebuild::upstream
