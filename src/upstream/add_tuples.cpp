#include <algorithm>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/upstream/update.hpp"

namespace tebuild::upstream {
namespace {

using TupleIds = std::set<std::string>;

/// Each value is a list, which fans out.
Addition entry_of(const model::Tuple& tuple) {
  Addition values = Addition::object();
  for (const auto& [key, value] : tuple.entries())
    values[Addition::json_pointer("/" + replace_all(key, ".", "/"))] = value;
  for (Addition& value : values) value = Addition::array({value});
  return values;
}

/// Joins the entries that differ only in one key.
std::vector<Addition> joined_by(const std::string& key, const std::vector<Addition>& entries) {
  std::vector<Addition> joined;
  std::map<std::string, std::size_t> positions;
  for (const Addition& entry : entries) {
    Addition rest = entry;
    if (rest.contains(key)) rest[key] = nullptr;
    const auto [position, is_new] = positions.emplace(rest.dump(), joined.size());
    if (is_new) {
      joined.push_back(entry);
    } else if (entry.contains(key)) {
      for (const Addition& value : entry[key]) joined[position->second][key].push_back(value);
    }
  }
  return joined;
}

TupleIds ids_of(const matrix::Expansion& expansion) {
  TupleIds ids;
  for (const model::Target& tuple : expansion.tuples) ids.insert(tuple.id);
  return ids;
}

/// Where a value may be added for an axis: the named list or anchor that has its last value, or the axis
/// itself.
std::vector<const config::Node*> lists_of(const config::Document& document, const config::Block& block,
                                          const config::Axis& axis) {
  const config::Node* own = block.node->find(axis.node->text);
  for (const config::Node& node : document.nodes()) {
    if (&node != own && !node.items.empty() && node.items.back() == axis.values.back().node)
      return {&node, own};
  }
  return {own};
}

class ListExtender {
 public:
  ListExtender(const fs::path& file, std::string start, const std::vector<model::Tuple>& tuples,
               const std::function<bool(const std::string&)>& is_sound)
      : text(std::move(start)),
        now(matrix::expand_leniently(file, text, {})),
        file_(file),
        is_sound_(is_sound) {
    matrix::Evaluator evaluator(*now.file);
    for (const model::Tuple& tuple : tuples) wanted_.insert(matrix::derive_tuple(evaluator, tuple).id);
  }

  std::string text;
  matrix::Expansion now;

  void add(const std::string& key, const std::string& value) {
    for (std::size_t i = 0; i <= now.file->tuples.size(); ++i) {
      const auto file = now.file;  // keeps its nodes
      const config::Block& block = i == 0 ? file->matrix : file->tuples[i - 1];
      const config::Axis* axis = block.find(key);
      if (axis == nullptr || axis->values.empty()) continue;
      const auto follows_table = [](const config::Axis& each) {
        return std::ranges::any_of(each.values, &config::Value::from_table);
      };
      for (const config::Node* list : lists_of(file->document, block, *axis)) {
        if (take(with_item(text, *list, value), std::ranges::any_of(block.axes, follows_table))) break;
      }
    }
  }

 private:
  /// With `published`, the file itself says which tuples the new value has.
  bool take(const std::string& edited, bool may_gain_others) {
    matrix::Expansion next;
    try {
      next = matrix::expand_leniently(file_, edited, {});
    } catch (const FindingsError&) {  // such as for an anchor that is also used where one value must stand
      return false;
    }
    TupleIds gained = ids_of(next);
    for (const model::Target& tuple : now.tuples) {
      if (gained.erase(tuple.id) == 0) return false;
    }
    const auto is_wanted = [&](const std::string& id) { return wanted_.contains(id); };
    const bool fits =
        std::ranges::any_of(gained, is_wanted) && (may_gain_others || std::ranges::all_of(gained, is_wanted));
    if (!fits || !is_sound_(edited)) return false;
    text = edited;
    now = std::move(next);
    return true;
  }

  const fs::path& file_;
  const std::function<bool(const std::string&)>& is_sound_;
  TupleIds wanted_;
};

}  // namespace

std::string with_entries(const std::string& text, const std::vector<model::Tuple>& tuples) {
  std::vector<Addition> entries;
  Strings keys;  // The versions come last, so that they make the lists that a later update extends.
  for (const model::Tuple& tuple : tuples) {
    for (const auto& field : entries.emplace_back(entry_of(tuple)).items()) {
      if (!contains(keys, field.key())) keys.push_back(field.key());
    }
  }
  std::stable_partition(keys.begin(), keys.end(),
                        [](const std::string& key) { return model::framework_named(key).name != key; });
  for (const std::string& key : keys) entries = joined_by(key, entries);
  for (Addition& entry : entries) {
    for (Addition& value : entry) {
      if (value.size() == 1 && !value.front().is_array()) value = Addition(value.front());
    }
  }
  return entries.empty() ? text : with_additions(text, Addition::object({{"tuples", entries}}));
}

std::string with_tuples(const fs::path& file, std::string text, const std::vector<model::Tuple>& tuples,
                        const std::function<bool(const std::string&)>& is_sound) {
  const std::string as_entries = with_entries(text, tuples);
  ListExtender lists(file, std::move(text), tuples, is_sound);
  for (const std::string& key : versioned_keys(*lists.now.file)) {
    Strings values;
    for (const model::Tuple& tuple : tuples) {
      if (tuple.has(key) && !contains(values, tuple.get(key))) values.push_back(tuple.get(key));
    }
    std::ranges::stable_sort(values, packaging::numbers_less);
    for (const std::string& value : values) lists.add(key, value);
  }
  std::vector<model::Tuple> rest = tuples;
  matrix::Evaluator evaluator(*lists.now.file);
  std::erase_if(rest, [&, present = ids_of(lists.now)](const model::Tuple& tuple) {
    return present.contains(matrix::derive_tuple(evaluator, tuple).id);
  });
  const std::string edited = with_entries(lists.text, rest);
  return is_sound(edited) ? edited : as_entries;
}

}  // namespace tebuild::upstream
