#include <fmt/core.h>

#include <utility>

#include "tebuild/matrix/spec.hpp"

namespace tebuild::matrix {
namespace {

/// Users may add axes of their own, so only a near miss of a key that is absent counts as a slip.
void check_misspelling(Spec& spec, const Node& map, const Node& key) {
  static const Strings usual = {"python",    "torch", "cuda",    "arch",
                                "cxx11_abi", "image", "include", "exclude"};
  const std::string lower = lowercase(key.text);
  std::string meant = closest(lower, usual, 1);
  if (lower.ends_with(meant)) meant.clear();  // the key itself, or another word, as `march` is
  if (lower == "pytorch") meant = "torch";
  if (meant.empty()) return;
  if (map.find(meant) != nullptr && meant != "include" && meant != "exclude") return;
  spec.document.error(
      key, "misspelt-key", fmt::format("unknown key \"{}\"", key.text),
      fmt::format("did you mean \"{}\"? For a key of your own, add `waive: [misspelt-key]`", meant));
}

void flatten(Spec& spec, const Node& node, const std::string& path,
             std::vector<model::Tuple::Entry>& leaves) {
  if (node.is_scalar() || node.is_null()) {
    leaves.emplace_back(path, scalar_text(node));
    return;
  }
  if (node.items.empty() && node.fields.empty()) {
    spec.document.error(node, "bad-value", "an empty list or mapping cannot be a value",
                        "write \"\" instead");
  }
  for (std::size_t i = 0; i < node.items.size(); ++i)
    flatten(spec, *node.items[i], fmt::format("{}.{}", path, i), leaves);
  for (const auto& [key, value] : node.fields) {
    if (spec.reader.is_name(*key)) flatten(spec, *value, path + "." + key->text, leaves);
  }
}

void add_value(Spec& spec, const Node& node, Axis& axis) {
  if (!model::is_known_key(axis.key)) {
    std::vector<model::Tuple::Entry> leaves;
    flatten(spec, node, axis.key, leaves);
    axis.values.push_back({model::Tuple(std::move(leaves)), &node});
  } else if (node.is_list() && axis.key != "sm") {
    for (const Node* item : spec.reader.items(node)) add_value(spec, *item, axis);  // an alias of a list
  } else if (node.is_list() || node.is_map()) {
    spec.document.error(
        node, "wrong-type", fmt::format("a value of `{}` must be text", axis.key),
        axis.key == "sm" ? "write a set of targets like \"90;100\"" : "write it like `- 3.12`");
  } else {
    model::Spelling spelling;
    for (Value& value : values_of(spec, axis.key, node.text, &node, spelling))
      axis.values.push_back(std::move(value));
    if (!spelling.problem.empty()) spec.document.error(node, "bad-value", spelling.problem, spelling.fix);
  }
}

/// In `include` and `exclude` a list does not fan out: as in GitHub, it is one value.
void add_single_value(Spec& spec, const Node& node, Axis& axis, std::string_view what) {
  if (!model::is_known_key(axis.key) || node.is_null()) return add_value(spec, node, axis);
  for (const Node* item : spec.reader.items(node)) add_value(spec, *item, axis);
  const bool already_reported = axis.values.empty() && !(node.is_list() && node.items.empty());
  if (axis.values.size() == 1 || already_reported) return;
  spec.document.error(node, "wrong-type", fmt::format("{} takes one value for `{}`", what, axis.key),
                      axis.key == "sm" ? "write a set of targets like \"90;100\""
                                       : "write an entry for each value; only `matrix` and `tuples` fan out");
  axis.values.resize(std::min<std::size_t>(axis.values.size(), 1));
}

void add_axis(Spec& spec, const Node::Field& field, std::string_view what, bool fans_out, Block& block) {
  constexpr std::size_t most_keys = 256;
  if (block.axes.size() == most_keys) {
    spec.document.refuse(*field.key, "limit", "this has more keys than the limit of 256", "use fewer");
  }
  check_misspelling(spec, *block.node, *field.key);
  Axis axis{declare_key(spec, *field.key), field.key};
  if (axis.key.empty()) return;
  if (block.find(axis.key) != nullptr) {
    spec.document.error(*field.key, "duplicate-key",
                        fmt::format("duplicate key \"{}\": case does not count", axis.key),
                        "merge the two, or remove one");
    return;
  }
  const std::size_t findings = spec.document.findings().size();
  if (fans_out) {
    for (const Node* item : spec.reader.items(*field.value)) add_value(spec, *item, axis);
  } else {
    add_single_value(spec, *field.value, axis, what);
  }
  if (axis.values.empty() && (!fans_out || spec.document.findings().size() > findings)) {
    spec.lacks_tuples = true;
    return;
  }
  if (axis.values.empty()) {
    spec.document.error(*field.key, "empty-axis",
                        fmt::format("`{}` is empty, so {} has no rows", axis.key, what),
                        "give it a value, or remove it; with --allow-empty, `matrix` counts 0 rows instead");
  }
  block.axes.push_back(std::move(axis));
}

std::vector<Block> read_entries(Spec& spec, const Node& section, std::string_view what, bool fans_out) {
  std::vector<Block> blocks;
  for (const Node* entry : spec.reader.items(section)) {
    Block block{entry};
    for (const Node::Field& field : spec.reader.fields(*entry, what))
      add_axis(spec, field, what, fans_out, block);
    if (entry->fields.empty() && (entry->is_map() || entry->is_null())) {
      spec.document.error(*entry, "bad-value", fmt::format("{} cannot be empty", what),
                          "give it a key, or remove it");
    }
    spec.lacks_tuples = spec.lacks_tuples || block.axes.empty();
    if (!block.axes.empty()) blocks.push_back(std::move(block));
  }
  return blocks;
}

bool names_only_axes(Spec& spec, const Block& exclude) {
  Strings axes;
  for (const Axis& axis : spec.matrix.axes) axes.push_back(axis.key);
  bool all = true;
  for (const Axis& axis : exclude.axes) {
    if (contains(axes, axis.key)) continue;
    all = false;
    spec.document.error(*axis.node, "unknown-key",
                        fmt::format("unknown key \"{}\" in `exclude`: it is no axis of `matrix`", axis.key),
                        suggest(axis.key, axes, "the axes are"));
  }
  return all;
}

}  // namespace

const Axis* Block::find(std::string_view key) const {
  for (const Axis& axis : axes) {
    if (axis.key == key) return &axis;
  }
  return nullptr;
}

std::string declare_key(Spec& spec, const Node& key) {
  if (!spec.reader.is_name(key)) return {};
  const std::string lower = lowercase(key.text);
  if (lower == "id" || lower == "wheel" || lower == "needs") {
    spec.document.error(key, "bad-key", fmt::format("tebuild itself gives rows their `{}`", lower),
                        "choose another name; `row:` can rename it in the output");
    return {};
  }
  return spec.keys.try_emplace(lower, model::is_known_key(lower) ? lower : key.text).first->second;
}

std::vector<Value> values_of(const Spec& spec, const std::string& key, const std::string& text,
                             const Node* node, model::Spelling& spelling) {
  const std::string word = model::is_known_key(key) ? lowercase(trim(text)) : "-";
  if (word.empty() || word == "none") return {{{}, node}};
  std::vector<Value> values;
  for (const std::string& value : word == "published" ? spec.table.published_values(key) : Strings()) {
    values.push_back({model::Tuple({{key, value}}), node, true});
  }
  if (!values.empty()) return values;
  spelling = model::canonical(key, text);
  if (key == "python" && spelling.problem.empty() && !contains(spelling.text, ".")) {
    spelling = {text, fmt::format("python {} is ambiguous without its minor version", text),
                "write it like 3.12"};
  }
  if (!spelling.problem.empty() && key != "sm" && contains(text, ", "))
    spelling.fix = fmt::format("write a list: [{}]", text);
  return {{model::Tuple({{key, spelling.text}}), node}};
}

Block read_axes(Spec& spec, const Node& node, std::string_view what) {
  Block block{&node};
  for (const Node::Field& field : spec.reader.fields(node, what)) add_axis(spec, field, what, true, block);
  return block;
}

std::vector<Block> read_tuples(Spec& spec, const Node& section) {
  return read_entries(spec, section, "an entry of `tuples`", true);
}

void read_matrix(Spec& spec, const Node& section) {
  spec.matrix.node = &section;
  spec.lacks_tuples = spec.lacks_tuples || !(section.is_map() || section.is_null());
  const Node* include = nullptr;
  const Node* exclude = nullptr;
  for (const Node::Field& field : spec.reader.fields(section, "`matrix`")) {
    const std::string key = lowercase(field.key->text);
    const Node** entries = key == "include" ? &include : key == "exclude" ? &exclude : nullptr;
    if (entries == nullptr) {
      add_axis(spec, field, "`matrix`", true, spec.matrix);
    } else if (std::exchange(*entries, field.value) != nullptr) {
      spec.document.error(*field.key, "duplicate-key", fmt::format("duplicate key \"{}\"", key),
                          "merge the two");
    }
  }
  if (include != nullptr) spec.includes = read_entries(spec, *include, "an entry of `include`", false);
  if (exclude != nullptr) spec.excludes = read_entries(spec, *exclude, "an entry of `exclude`", false);
  std::erase_if(spec.excludes, [&](const Block& entry) { return !names_only_axes(spec, entry); });
}

}  // namespace tebuild::matrix
