#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/node.h>  // or clang-tidy takes parser.h's `class Node` for a misplaced one of ours
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <unordered_map>

#include "tebuild/config/document.hpp"

namespace tebuild::config {
namespace {

constexpr std::size_t node_weight = 32;

bool is_utf8(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c > 0 && c < 0x80; })) return true;
  try {
    return !contains(text, {"\0", 1}) && !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

[[noreturn]] void refuse_nesting(const Findings& findings, const Node& at) {
  findings.refuse(at, "limit",
                  fmt::format("the nesting is deeper than the limit of {} levels", limits::nesting),
                  "flatten it, or close the brackets that are open");
}

[[noreturn]] void refuse_count(const Findings& findings, const Node& at) {
  findings.refuse(at, "limit", "the file has more values than the limit of 200,000",
                  "write its rows as axes rather than one by one");
}

/// Builds nodes from the parser's events. yaml-cpp's own tree hides duplicate keys and aliases.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(Findings& findings, std::deque<Node>& nodes) : findings_(findings), nodes_(nodes) {}
  const Node* root() const { return root_; }

  void OnDocumentStart(const YAML::Mark&) override { anchors_.clear(); }
  void OnDocumentEnd() override {}
  void OnAnchor(const YAML::Mark&, const std::string& name) override { anchor_name_ = name; }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    attach(make(Node::Kind::null, mark, anchor));
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node& node = make(Node::Kind::scalar, mark, anchor);
    node.text = value;
    node.quoted = tag != "?";
    node.weight += value.size();
    if (!is_utf8(value))
      findings_.refuse(node, "syntax", "this value is not text in UTF-8, UTF-16 or UTF-32",
                       "save the file as UTF-8");
    if (tag.size() > 1 && tag[0] == '!') {
      findings_.refuse(node, "syntax", fmt::format("YAML reads \"{}\" as a tag", tag),
                       "put the value in quotes");
    }
    attach(node);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Node& node = *anchors_.at(anchor);
    if (std::ranges::find(open_, &node) != open_.end()) {
      findings_.refuse(
          make(Node::Kind::null, mark, 0), "limit",
          fmt::format("the alias *{} is inside its own anchor, so it expands for ever", node.anchor),
          "remove it");
    }
    node.aliased = true;
    attach(node);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(make(Node::Kind::list, mark, anchor));
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(make(Node::Kind::map, mark, anchor));
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override {
    pair_up(*open_.back());
    close();
  }

 private:
  Node& make(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    Node& node = nodes_.emplace_back();
    node.kind = kind;
    node.line = mark.line + 1;
    node.column = mark.column + 1;
    node.weight = node_weight;
    if (nodes_.size() > limits::values) refuse_count(findings_, node);
    if (anchor != YAML::NullAnchor) {
      node.anchor = anchor_name_;
      anchors_[anchor] = &node;
    }
    return node;
  }

  void open(Node& node) {
    if (open_.size() >= limits::nesting) refuse_nesting(findings_, node);
    open_.push_back(&node);
  }

  void close() {
    Node& node = *open_.back();
    open_.pop_back();
    attach(node);
  }

  void attach(Node& node) {
    if (open_.empty()) {
      if (node.is_null()) return;
      if (root_ != nullptr) {
        findings_.refuse(node, "syntax", "a second YAML document starts here",
                         "remove the `---` between the two");
      }
      root_ = &node;
      return;
    }
    Node& parent = *open_.back();
    if (node.is_null() && !node.aliased && parent.is_map() && parent.items.size() % 2 == 1) {
      // The parser places an empty value at whatever comes next.
      node.line = parent.items.back()->line;
      node.column = parent.items.back()->column;
    }
    parent.items.push_back(&node);
    parent.weight += node.weight;
    parent.depth = std::max(parent.depth, node.depth + 1);
    if (parent.depth > limits::nesting) refuse_nesting(findings_, parent);
    if (parent.weight > limits::alias_weight) {
      findings_.refuse(parent, "limit",
                       "with its aliases written out, this is larger than the limit of 16 MiB",
                       "use fewer aliases inside anchors");
    }
  }

  /// Turns a map's alternating keys and values into fields.
  void pair_up(Node& map) {
    std::unordered_map<std::string_view, const Node*> seen;
    std::vector<const Node*> merged;
    for (std::size_t i = 0; i + 1 < map.items.size(); i += 2) {
      const Node& key = *map.items[i];
      const Node& value = *map.items[i + 1];
      if (!key.is_scalar()) {
        findings_.error(key, "wrong-type", "a key must be plain text",
                        "put a value that starts with { in quotes");
      } else if (key.text == "<<" && !key.quoted) {
        if (value.is_list()) merged.insert(merged.end(), value.items.begin(), value.items.end());
        if (!value.is_list()) merged.push_back(&value);
      } else if (const auto [first, is_new] = seen.emplace(key.text, &key); is_new) {
        map.fields.push_back({&key, &value});
      } else {
        findings_.error(
            key, "duplicate-key",
            fmt::format("duplicate key \"{}\": it is also on line {}", key.text, first->second->line),
            "merge the two, or remove one");
      }
    }
    std::vector<Node::Field> inherited;
    for (const Node* source : merged) {
      if (!source->is_map())
        findings_.error(*source, "wrong-type", "`<<` merges only mappings", "write `<<: *anchor`");
      for (const Node::Field& field : source->fields) {
        if (seen.emplace(field.key->text, field.key).second) inherited.push_back(field);
      }
    }
    map.fields.insert(map.fields.begin(), inherited.begin(), inherited.end());
    map.items = {};
  }

  Findings& findings_;
  std::deque<Node>& nodes_;
  std::vector<Node*> open_;
  std::map<YAML::anchor_t, Node*> anchors_;
  std::string anchor_name_;
  const Node* root_ = nullptr;
};

/// yaml-cpp queues all the tokens between two brackets before it reports the first, so the limits
/// cannot wait for its events. Brackets in quotes count too, hence the wide margin.
void refuse_long_flows(const Findings& findings, std::string_view text) {
  constexpr int most_open = 2000;
  Node at{.line = 1};
  int open = 0;
  std::size_t commas = 0;
  for (const char c : text) {
    at.line += c == '\n' ? 1 : 0;
    at.column = c == '\n' ? 0 : at.column + 1;
    open = c == '[' || c == '{' ? open + 1 : c == ']' || c == '}' ? std::max(open - 1, 0) : open;
    if (open > most_open) refuse_nesting(findings, at);
    if (open > 0 && c == ',' && ++commas > limits::values) refuse_count(findings, at);
  }
}

/// JSON writes a character past U+FFFF as two escapes, which yaml-cpp refuses. YAML has one for it.
std::string with_yaml_escapes(std::string json) {
  if (!trim(json).starts_with('{')) return json;
  constexpr std::size_t pair_length = 12;
  const auto unit_at = [&](std::size_t place) {
    unsigned unit = 0;
    if (json.compare(place, 2, "\\u") == 0) std::from_chars(&json[place + 2], &json[place + 6], unit, 16);
    return unit;
  };
  std::string yaml;
  for (std::size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '\\' && i + pair_length <= json.size() && unit_at(i) >> 10 == 0x36 &&
        unit_at(i + 6) >> 10 == 0x37) {
      yaml += fmt::format("\\U{:08X}", 0x10000 + ((unit_at(i) & 0x3FF) << 10) + (unit_at(i + 6) & 0x3FF));
      i += pair_length - 1;
      continue;
    }
    yaml += json[i];
    if (json[i] == '\\' && i + 1 < json.size()) yaml += json[++i];
  }
  return yaml;
}

/// Names what a file picked up when it was copied, of which the parser only sees the effect.
void refuse_pasted_text(const Findings& findings, int lines) {
  for (int number = 1; number <= lines; ++number) {
    const std::string_view line = findings.document().line(number);
    const auto refuse = [&](std::string_view found, const char* what, const char* fix) {
      findings.refuse({.line = number, .column = static_cast<int>(line.find(found)) + 1}, "syntax",
                      fmt::format("this is not valid YAML: {}", what), fix);
    };
    if (line.starts_with("PK\x03\x04"))
      refuse("PK", "it is a zip archive, not text", "name a YAML or JSON file");
    if (line.starts_with("```")) refuse("```", "it is a Markdown fence", "remove the line");
    if (trim(line).starts_with("//")) refuse("//", "// starts no comment", "start a comment with #");
    if (contains(line, ":\xC2\xA0"))
      refuse(":\xC2\xA0", "a no-break space follows the colon", "type a plain space");
  }
}

void refuse_false_indentation(const Findings& findings, std::string_view text, int lines) {
  constexpr std::string_view no_break_space = "\xC2\xA0";  // as in text copied from a web page
  if (!contains(text, "\t") && !contains(text, no_break_space)) return;
  if (trim(text).starts_with('{')) return;            // JSON may be indented with tabs
  std::size_t block_indent = std::string_view::npos;  // of the line that opened a `|` or `>` text
  for (int number = 1; number <= lines; ++number) {
    const std::string_view whole = findings.document().line(number);
    const std::string_view content = trim(whole);
    const std::size_t spaces = whole.find_first_not_of(' ');
    if (content.empty() || content.starts_with('#') || spaces > block_indent) continue;
    const bool is_tab = whole[spaces] == '\t';
    if (is_tab || whole.substr(spaces).starts_with(no_break_space)) {
      findings.refuse({.line = number, .column = static_cast<int>(spaces) + 1}, "syntax",
                      fmt::format("this line is indented with a {}, which YAML does not allow",
                                  is_tab ? "tab" : "no-break space"),
                      "indent with spaces");
    }
    const std::string_view last_word = content.substr(content.rfind(' ') + 1);
    block_indent = last_word.starts_with('|') || last_word.starts_with('>') ? spaces : std::string_view::npos;
  }
}

}  // namespace

void Document::parse(const std::string& bytes, Findings& findings) {
  const int lines = static_cast<int>(line_starts_.size());
  refuse_false_indentation(findings, text_, lines);
  refuse_long_flows(findings, text_);
  std::istringstream stream(contains(bytes, {"\0", 1}) ? bytes : with_yaml_escapes(text_));
  TreeBuilder builder(findings, nodes_);
  try {
    YAML::Parser parser(stream);
    // On a stray comma yaml-cpp yields empty documents without end.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > 8)
        findings.refuse(nodes_.back(), "syntax", "this is not valid YAML", "remove the stray character");
    }
  } catch (const YAML::Exception& error) {
    refuse_pasted_text(findings, lines);
    findings.refuse(
        {.line = error.mark.line + 1, .column = error.mark.column + 1}, "syntax",
        "this is not valid YAML: " + error.msg,
        "check the indentation, brackets and quotes here and above; quote a value that starts with { or *");
  }
  root_ = builder.root() != nullptr ? builder.root() : &nodes_.emplace_back(Node{.line = 1, .column = 1});
}

}  // namespace tebuild::config
