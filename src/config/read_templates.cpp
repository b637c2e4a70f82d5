#include <fmt/core.h>

#include <algorithm>

#include "tebuild/config/file_reader.hpp"

namespace tebuild::config {
namespace {

const Strings& row_placeholders() {
  static const Strings names = {"id", "wheel", "runner", "needs", "project", "package"};
  return names;
}

/// `value` is a text, or a list that is joined.
Case read_case(FileReader& reader, const Node& node, const Strings& placeholders, std::string separator) {
  Case result;
  const Node* value = node.is_map() ? nullptr : &node;
  const bool is_bare_placeholder = node.fields.size() == 1 && node.fields.front().value->is_null();
  if (node.is_map() && !is_bare_placeholder) {
    for (const auto& [key, child] : reader.fields(node, "a case", {"when", "value", "join"})) {
      if (key->text == "when") result.when = read_condition(reader, *child, !placeholders.empty());
      if (key->text == "join") separator = reader.text(*child);
      if (key->text == "value") value = child;
    }
  }
  if (value == nullptr) {
    reader.findings.error(node, "wrong-type", "a case needs a `value`",
                          "add one; a text that starts with { needs quotes");
  }
  result.node = value != nullptr ? value : &node;
  Strings pieces;
  for (const Node* item : value != nullptr ? reader.items(*value) : std::vector<const Node*>()) {
    pieces.push_back(reader.text(*item).empty() ? "" : scalar_text(*item));
    read_template(reader, item->text, *item, placeholders);
  }
  result.text = join(pieces, separator);
  return result;
}

std::vector<Case> read_cases(FileReader& reader, const Node& node, const Strings& placeholders) {
  std::vector<Case> cases;
  for (const Node* item : node.is_list() ? node.items : std::vector{&node}) {
    if (!cases.empty() && cases.back().when.node == nullptr) {
      reader.findings.error(
          *item, "bad-value", "this is never used, as the case before it has no `when`",
          "put the case without `when` last; to join a list, write {value: [...], join: \" \"}");
    }
    cases.push_back(read_case(reader, *item, placeholders, " "));
  }
  return cases;
}

}  // namespace

model::Template read_template(FileReader& reader, std::string text, const Node& node, const Strings& more) {
  model::Template parsed(std::move(text), reader.file.document.locate(node));
  if (const std::optional<Error> mistake = parsed.mistake())
    reader.findings.error(node, "unknown-placeholder", mistake->what(), mistake->remedy());
  for (const std::string& name : parsed.placeholders()) {
    if (contains(more, name) || contains(model::tuple_placeholders(), name) ||
        reader.file.spelling_of(name) == name)
      continue;
    Strings names = reader.file.key_names();
    for (const Strings* others : {&model::tuple_placeholders(), &more}) {
      std::copy_if(others->begin(), others->end(), std::back_inserter(names),
                   [](const std::string& other) { return other != "sm"; });
    }
    reader.findings.error(
        node, "unknown-placeholder", fmt::format("unknown placeholder {{{}}}", name),
        suggest(name, names, fmt::format("write {{{{{}}}}} for that text itself; here there are", name)));
  }
  return parsed;
}

void read_derive(FileReader& reader, const Node& section) {
  for (const auto& [key, value] : reader.fields(section, "`derive`")) {
    std::vector<Case> cases =
        read_cases(reader, *value, {});  // before the key exists, so it cannot use itself
    const std::string name = declare_key(reader, *key);
    if (!name.empty()) reader.file.derive.push_back({name, key, std::move(cases)});
  }
}

void read_row(FileReader& reader, const Node& section) {
  for (const Node* name : section.is_map() ? std::vector<const Node*>() : reader.items(section)) {
    if (!reader.is_name(*name)) continue;
    const model::Template reference =
        read_template(reader, "{" + name->text + "}", *name, row_placeholders());
    reader.file.row.push_back({name->text, name, {{{}, reference, name}}});
  }
  for (const auto& [key, value] : section.fields) {
    if (reader.is_name(*key))
      reader.file.row.push_back({key->text, key, read_cases(reader, *value, row_placeholders())});
  }
}

std::vector<Case> read_runners(FileReader& reader, const Node& section) {
  const Strings placeholders = {"wheel"};
  std::vector<Case> cases;
  for (const Node* item : section.is_map() ? std::vector<const Node*>() : reader.items(section))
    cases.push_back(read_case(reader, *item, placeholders, ","));
  for (const auto& [arch, labels] : section.fields) {
    Case& entry = cases.emplace_back(read_case(reader, *labels, placeholders, ","));
    entry.when.alternatives = {{{"arch", {parse_pattern("arch", reader.value_of("arch", *arch))}, arch}}};
  }
  return cases;
}

}  // namespace tebuild::config
