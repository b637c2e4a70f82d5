#include <fmt/core.h>

#include <utility>

#include "tebuild/config/file_reader.hpp"

namespace tebuild::config {
namespace {

/// Users may add axes of their own, so only a near miss of a key that is absent counts as a typo.
void check_misspelling(FileReader& reader, const Node& map, const Node& key) {
  Strings usual = model::known_keys();
  std::erase(usual, "sm");  // too short to tell a typo from another word
  usual.insert(usual.end(), {"include", "exclude"});
  const std::string lower = lowercase(key.text);
  std::string meant = closest(lower, usual, 1);
  if (lower.ends_with(meant)) meant.clear();  // the key itself, or another word, as `march` is
  if (lower == "pytorch") meant = "torch";
  if (meant.empty()) return;
  if (map.find(meant) != nullptr && meant != "include" && meant != "exclude") return;
  reader.findings.error(
      key, "misspelt-key", fmt::format("unknown key \"{}\"", key.text),
      fmt::format("did you mean \"{}\"? For a key of your own, add `waive: [misspelt-key]`", meant));
}

void flatten(FileReader& reader, const Node& node, const std::string& path,
             std::vector<model::Tuple::Entry>& leaves) {
  if (node.is_scalar() || node.is_null()) {
    leaves.emplace_back(path, scalar_text(node));
    return;
  }
  if (node.items.empty() && node.fields.empty()) {
    reader.findings.error(node, "bad-value", "an empty list or mapping cannot be a value",
                          "write \"\" instead");
  }
  for (std::size_t i = 0; i < node.items.size(); ++i)
    flatten(reader, *node.items[i], fmt::format("{}.{}", path, i), leaves);
  for (const auto& [key, value] : node.fields) {
    if (reader.is_name(*key)) flatten(reader, *value, path + "." + key->text, leaves);
  }
}

void add_monthly_images(FileReader& reader, const Node& node, Axis& axis) {
  const Strings images = monthly_images(reader.value_of("image", node), reader.kept_images, current_month());
  if (images.empty())
    reader.findings.error(node, "bad-value", "this is not a count of months", "write it like {months:5}");
  for (const std::string& image : images) {
    axis.values.push_back({model::Tuple({{"image", image}}), &node});
    reader.file.monthly_images.insert(image);
  }
}

void add_value(FileReader& reader, const Node& node, Axis& axis) {
  if (!reader.file.knows(axis.key)) {
    std::vector<model::Tuple::Entry> leaves;
    flatten(reader, node, axis.key, leaves);
    axis.values.push_back({model::Tuple(std::move(leaves)), &node});
  } else if (node.is_list() && axis.key != "sm") {
    for (const Node* item : reader.items(node)) add_value(reader, *item, axis);  // an alias of a list
  } else if (node.is_list() || node.is_map()) {
    reader.findings.error(
        node, "wrong-type", fmt::format("a value of `{}` must be text", axis.key),
        axis.key == "sm" ? "write a set of targets like \"90;100\"" : "write it like `- 3.12`");
  } else if (axis.key == "image" && contains(node.text, "{months")) {
    add_monthly_images(reader, node, axis);
  } else {
    model::Spelling spelling;
    for (Value& value : values_of(reader.file, axis.key, node.text, &node, spelling))
      axis.values.push_back(std::move(value));
    if (!spelling.problem.empty()) reader.findings.error(node, "bad-value", spelling.problem, spelling.fix);
  }
}

/// In `include` and `exclude` a list does not fan out: as in GitHub, it is one value.
void add_single_value(FileReader& reader, const Node& node, Axis& axis, std::string_view what) {
  if (!reader.file.knows(axis.key) || node.is_null()) return add_value(reader, node, axis);
  for (const Node* item : reader.items(node)) add_value(reader, *item, axis);
  const bool already_reported = axis.values.empty() && !(node.is_list() && node.items.empty());
  if (axis.values.size() == 1 || already_reported) return;
  reader.findings.error(node, "wrong-type", fmt::format("{} takes one value for `{}`", what, axis.key),
                        axis.key == "sm"
                            ? "write a set of targets like \"90;100\""
                            : "write an entry for each value; only `matrix` and `tuples` fan out");
  axis.values.resize(std::min<std::size_t>(axis.values.size(), 1));
}

void add_axis(FileReader& reader, const Node::Field& field, std::string_view what, bool fans_out,
              Block& block) {
  constexpr std::size_t most_keys = 256;
  if (block.axes.size() == most_keys) {
    reader.findings.refuse(*field.key, "limit", "this has more keys than the limit of 256", "use fewer");
  }
  check_misspelling(reader, *block.node, *field.key);
  Axis axis{declare_key(reader, *field.key), field.key};
  if (axis.key.empty()) return;
  if (block.find(axis.key) != nullptr) {
    reader.findings.error(*field.key, "duplicate-key",
                          fmt::format("duplicate key \"{}\": case does not count", axis.key),
                          "merge the two, or remove one");
    return;
  }
  const std::size_t findings = reader.findings.all().size();
  if (fans_out) {
    for (const Node* item : reader.items(*field.value)) add_value(reader, *item, axis);
  } else {
    add_single_value(reader, *field.value, axis, what);
  }
  if (axis.values.empty() && (!fans_out || reader.findings.all().size() > findings)) {
    reader.file.has_unread_tuples = true;
    return;
  }
  if (axis.values.empty()) {
    reader.findings.error(
        *field.key, "empty-axis", fmt::format("`{}` is empty, so {} has no rows", axis.key, what),
        "give it a value, or remove it; with --allow-empty, `matrix` counts 0 rows instead");
  }
  block.axes.push_back(std::move(axis));
}

std::vector<Block> read_entries(FileReader& reader, const Node& section, std::string_view what,
                                bool fans_out) {
  std::vector<Block> blocks;
  for (const Node* entry : reader.items(section)) {
    Block block{entry};
    for (const Node::Field& field : reader.fields(*entry, what))
      add_axis(reader, field, what, fans_out, block);
    if (entry->fields.empty() && (entry->is_map() || entry->is_null())) {
      reader.findings.error(*entry, "bad-value", fmt::format("{} cannot be empty", what),
                            "give it a key, or remove it");
    }
    reader.file.has_unread_tuples = reader.file.has_unread_tuples || block.axes.empty();
    if (!block.axes.empty()) blocks.push_back(std::move(block));
  }
  return blocks;
}

bool names_only_axes(FileReader& reader, const Block& exclude) {
  Strings axes;
  for (const Axis& axis : reader.file.matrix.axes) axes.push_back(axis.key);
  bool all = true;
  for (const Axis& axis : exclude.axes) {
    if (contains(axes, axis.key)) continue;
    all = false;
    reader.findings.error(
        *axis.node, "unknown-key",
        fmt::format("unknown key \"{}\" in `exclude`: it is not an axis of `matrix`", axis.key),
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

std::string declare_key(FileReader& reader, const Node& key) {
  if (!reader.is_name(key)) return {};
  const std::string lower = lowercase(key.text);
  if (lower == "id" || lower == "wheel" || lower == "needs") {
    reader.findings.error(key, "bad-key", fmt::format("tebuild itself gives rows their `{}`", lower),
                          "choose another name; `row:` can rename it in the output");
    return {};
  }
  return reader.file.keys.try_emplace(lower, reader.file.knows(lower) ? lower : key.text).first->second;
}

std::vector<Value> values_of(const ReleaseFile& file, const std::string& key, const std::string& text,
                             const Node* node, model::Spelling& spelling) {
  const std::string word = file.knows(key) ? lowercase(trim(text)) : "-";
  if (word.empty() || word == "none") return {{{}, node}};
  std::vector<Value> values;
  for (const std::string& value : word == "published" ? file.table.published_values(key) : Strings()) {
    values.push_back({model::Tuple({{key, value}}), node, true});
  }
  if (!values.empty()) return values;
  spelling = file.canonical(key, text);
  if (key == "python" && spelling.problem.empty() && !contains(spelling.text, ".")) {
    spelling = {text, fmt::format("python {} is ambiguous without its minor version", text),
                "write it like 3.12"};
  }
  if (!spelling.problem.empty() && key != "sm" && contains(text, ", "))
    spelling.fix = fmt::format("write a list: [{}]", text);
  return {{model::Tuple({{key, spelling.text}}), node}};
}

Block read_axes(FileReader& reader, const Node& node, std::string_view what) {
  Block block{&node};
  for (const Node::Field& field : reader.fields(node, what)) add_axis(reader, field, what, true, block);
  return block;
}

std::vector<Block> read_tuples(FileReader& reader, const Node& section) {
  return read_entries(reader, section, "an entry of `tuples`", true);
}

void read_matrix(FileReader& reader, const Node& section) {
  reader.file.matrix.node = &section;
  reader.file.has_unread_tuples = reader.file.has_unread_tuples || !(section.is_map() || section.is_null());
  const Node* include = nullptr;
  const Node* exclude = nullptr;
  for (const Node::Field& field : reader.fields(section, "`matrix`")) {
    const std::string key = lowercase(field.key->text);
    const Node** entries = key == "include" ? &include : key == "exclude" ? &exclude : nullptr;
    if (entries == nullptr) {
      add_axis(reader, field, "`matrix`", true, reader.file.matrix);
    } else if (std::exchange(*entries, field.value) != nullptr) {
      reader.findings.error(*field.key, "duplicate-key", fmt::format("duplicate key \"{}\"", key),
                            "merge the two");
    }
  }
  if (include != nullptr)
    reader.file.includes = read_entries(reader, *include, "an entry of `include`", false);
  if (exclude != nullptr)
    reader.file.excludes = read_entries(reader, *exclude, "an entry of `exclude`", false);
  std::erase_if(reader.file.excludes, [&](const Block& entry) { return !names_only_axes(reader, entry); });
}

}  // namespace tebuild::config
