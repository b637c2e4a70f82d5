#include "tebuild/config/node_reader.hpp"

#include <fmt/core.h>

namespace tebuild::config {

std::string scalar_text(const Node& node) {
  const std::string lower = node.quoted || node.text.size() > 5 ? "" : lowercase(node.text);
  return lower == "true" || lower == "false" ? lower : node.text;
}

const std::vector<Node::Field>& NodeReader::fields(const Node& node, std::string_view what) {
  if (!node.is_map() && !node.is_null()) {
    findings.error(
        node, "wrong-type",
        fmt::format("{} must be a mapping, not {}", what, node.is_list() ? "a list" : "a single value"),
        "write `key: value` pairs, with a space after each colon");
  }
  return node.fields;
}

std::vector<Node::Field> NodeReader::fields(const Node& node, std::string_view what, const Strings& keys) {
  std::vector<Node::Field> known;
  for (const Node::Field& field : fields(node, what)) {
    const std::string& key = field.key->text;
    if (contains(keys, key)) {
      known.push_back(field);
    } else if (!key.starts_with("x-")) {
      findings.error(*field.key, "unknown-key", fmt::format("unknown key \"{}\" in {}", key, what),
                     suggest(key, keys, "the keys here are"));
    }
  }
  return known;
}

void NodeReader::splice(const Node& node, std::vector<const Node*>& items) {
  const bool is_reference =
      has_lists_ && node.text.starts_with('$') && model::is_identifier(node.text.substr(1));
  const auto list = is_reference ? lists_.find(node.text.substr(1)) : lists_.end();
  if (list != lists_.end()) {
    list->second.used = true;
    for (const Node* item : list->second.items) spliced_weight_ += item->weight;
    if (spliced_weight_ > limits::alias_weight) {
      findings.refuse(node, "limit",
                      "with its lists written out, the file is larger than the limit of 16 MiB",
                      "use fewer lists inside lists");
    }
    items.insert(items.end(), list->second.items.begin(), list->second.items.end());
  } else if (is_reference && !node.quoted) {
    Strings names;
    for (const auto& [name, defined] : lists_) names.push_back("$" + name);
    findings.error(node, "unknown-list",
                   fmt::format("no list \"{}\" is defined before its use", node.text.substr(1)),
                   suggest(node.text, names, "put it in quotes if it is text; the lists are"));
  } else {
    items.push_back(&node);
  }
}

std::vector<const Node*> NodeReader::items(const Node& node) {
  std::vector<const Node*> result;
  if (!node.is_list() && !node.is_null()) splice(node, result);
  for (const Node* item : node.items) splice(*item, result);
  return result;
}

std::string NodeReader::text(const Node& node) {
  if (node.is_map() || node.is_list()) {
    findings.error(
        node, "wrong-type", fmt::format("expected text, not a {}", node.is_map() ? "mapping" : "list"),
        node.is_map() ? "put text that starts with { or contains \": \" in quotes" : "give one value");
  }
  return node.text;
}

Strings NodeReader::texts(const Node& node) {
  Strings result;
  for (const Node* item : items(node)) result.push_back(text(*item));
  return result;
}

bool NodeReader::boolean(const Node& node) {
  return spelled(node, model::spell_boolean(text(node))) == "true";
}

std::string NodeReader::choice(const Node& node, const Strings& choices, std::string_view what,
                               std::string_view lead) {
  std::string chosen = lowercase(text(node));
  if (contains(choices, chosen)) return chosen;
  findings.error(node, "bad-value", fmt::format("\"{}\" is not {}", node.text, what),
                 suggest(chosen, choices, lead));
  return {};
}

std::string NodeReader::spelled(const Node& node, model::Spelling spelling, const char* rule) {
  if (!spelling.problem.empty() && !node.is_map() && !node.is_list())
    findings.error(node, rule, spelling.problem, spelling.fix);
  return std::move(spelling.text);
}

std::string NodeReader::value_of(std::string_view key, const Node& node) {
  return spelled(node, model::canonical(key, text(node)));
}

bool NodeReader::is_name(const Node& key) {
  constexpr std::size_t longest_name = 64;
  if (model::is_identifier(key.text) && key.text.size() <= longest_name) return true;
  findings.error(key, "bad-key", fmt::format("\"{}\" cannot be a name", key.text),
                 contains(key.text, ":") ? "put a space after the colon"
                                         : "use up to 64 letters, digits, _ and -, and start with a letter");
  return false;
}

void NodeReader::define_lists(const Node& section) {
  has_lists_ = true;
  for (const auto& [key, value] : fields(section, "`lists`")) {
    if (is_name(*key)) lists_.emplace(key->text, NamedList{key, value, items(*value), value->aliased});
  }
}

void NodeReader::report_unused() {
  std::set<const Node*> list_values;
  for (const auto& [name, list] : lists_) {
    list_values.insert(list.value);
    if (list.used) continue;
    findings.warning(*list.key, "unused-list",
                     fmt::format("nothing uses the list \"{}\", so editing it changes no row", name),
                     fmt::format("use it as ${}, or remove it", name));
  }
  for (const Node& node : findings.document().nodes()) {
    if (node.anchor.empty() || node.aliased || list_values.contains(&node)) continue;
    findings.warning(node, "unused-list", fmt::format("nothing uses the anchor &{}", node.anchor),
                     fmt::format("use it as *{}, or remove it", node.anchor));
  }
}

}  // namespace tebuild::config
