#include "tebuild/matrix/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "tebuild/base/table.hpp"
#include "tebuild/matrix/rows.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::matrix {
namespace {

/// A target of one of the two files, or one of the tuples that it serves.
struct Side {
  const Expansion* expansion;
  std::size_t position;
  const model::Target* tuple;
  Side* partner = nullptr;

  const model::Target& target() const { return *tuple; }
  /// The row that builds its wheel.
  const model::Target& row() const { return expansion->targets()[position]; }
  bool is_axis(std::string_view key) const {
    const std::vector<std::uint32_t> members = expansion->tuples_of(position);
    return !members.empty() && expansion->origins[members.front()]->find(model::root_key(key)) != nullptr;
  }
};
using Sides = std::vector<Side*>;

/// What makes two wheels different things to those who install them.
std::string audience(const Side& side) {
  const model::Target& target = side.target();
  const model::Tuple& values = target.values;
  const std::string& cuda = values.get("cuda");
  const bool old_abi = !side.expansion->file->table.cxx11_abi(values).value_or(true);
  if (target.is_core()) return target.id;
  return join({target.recipe ? target.recipe->name : "", config::python_series(values.get("python")),
               packaging::with_patch(target.framework_version()),
               cuda == "cpu" ? cuda : packaging::minor_version(cuda), values.get("arch"), old_abi ? "0" : "1",
               model::tuple_placeholder(values, "ngc").value_or("")},
              "/");
}

/// The axes that tell rows of one audience apart in either file, and that both files have.
Strings distinguishing_keys(const Sides& before, const Sides& after) {
  std::map<std::string, int> files_with;
  std::set<std::string> varying;
  for (const Sides* sides : {&before, &after}) {
    std::map<std::string, std::set<std::string_view>> values;
    for (const Side* side : *sides) {
      for (const auto& [key, value] : side->target().values.entries()) {
        if (key != "runner" && side->is_axis(key)) values[key].insert(value);
      }
    }
    for (const auto& [key, distinct] : values) {
      ++files_with[key];
      if (distinct.size() > 1) varying.insert(key);
    }
  }
  std::erase_if(varying, [&](const std::string& key) { return files_with[key] < 2; });
  return {varying.begin(), varying.end()};
}

template <typename Signature>
void pair_by(const Sides& before, const Sides& after, const Signature& signature) {
  std::unordered_map<std::string, Sides> waiting;
  for (auto side = after.rbegin(); side != after.rend(); ++side) {
    if ((*side)->partner == nullptr) waiting[signature(**side)].push_back(*side);
  }
  for (Side* side : before) {
    const auto found = side->partner == nullptr ? waiting.find(signature(*side)) : waiting.end();
    if (found == waiting.end() || found->second.empty()) continue;
    side->partner = found->second.back();
    found->second.back()->partner = side;
    found->second.pop_back();
  }
}

/// Whether the row's values have changed, and with them the name under which installers ask for it.
bool is_renamed_by_row(const Side& before, const Side& after) {
  const model::Target& old_row = before.target();
  const model::Target& new_row = after.target();
  return old_row.recipe && !std::ranges::is_permutation(old_row.values.entries(), new_row.values.entries()) &&
         predicted_asset(before.expansion->file->project, before.row()) !=
             predicted_asset(after.expansion->file->project, after.row());
}

/// An id changes with any value of its row. A wheel whose `sm`, say, has changed is still that wheel,
/// unless its name shows that value.
void find_partners(std::vector<Side>& before, std::vector<Side>& after) {
  std::unordered_map<std::string, std::pair<Sides, Sides>> groups;
  for (Side& side : before) groups[audience(side)].first.push_back(&side);
  for (Side& side : after) groups[audience(side)].second.push_back(&side);
  for (const auto& [name, group] : groups) {
    pair_by(group.first, group.second, [](const Side& side) { return side.target().id; });
    const Strings keys = distinguishing_keys(group.first, group.second);
    pair_by(group.first, group.second, [&](const Side& side) {
      std::string signature;
      for (const std::string& key : keys) signature.append(side.target().values.get(key)).push_back('\0');
      return signature;
    });
  }
  for (Side& side : before) {
    if (side.partner != nullptr && is_renamed_by_row(side, *side.partner))
      side.partner = side.partner->partner = nullptr;
  }
}

/// A shared wheel is built with the settings of its row, and tested with those of each tuple.
void add_settings(const model::Project& project, const model::Target& target, bool of_tests,
                  model::Variables& facts) {
  for (const auto& [table_row, key, value] : settings_of(*target.recipe)) {
    if (key.starts_with("test.") != of_tests) continue;
    std::string& fact = facts[key == "python" ? "build python" : key];
    fact += (fact.empty() ? "" : ", ") + (value.empty() ? "\"\"" : expand_loosely(value, project, target));
  }
}

/// All that is known of a target: its row, its name and how it is built.
model::Variables facts_of(const Side& side) {
  const model::Target& target = side.row();
  const model::Project& project = side.expansion->file->project;
  model::Variables facts(side.target().values.entries().begin(), side.target().values.entries().end());
  if (!target.served.empty()) facts["built on"] = model::shared_values(target);
  facts["runner"] = target.runner;
  facts["needs"] = join(target.needs, ", ");
  if (!side.expansion->file->row.empty() && !target.is_companion()) {
    const model::Tuple row = output_row(*side.expansion, target);
    for (const auto& [key, value] : row.entries()) facts["row." + key] = value;
  }
  if (!target.recipe) return facts;
  add_settings(project, target, false, facts);
  add_settings(project, side.target(), true, facts);
  facts["asset"] = predicted_asset(project, target);
  facts.try_emplace("source", project.source);
  facts["project.repository"] = project.repository;
  facts["project.tag"] = project.tag;
  return facts;
}

std::vector<Difference::Change> changes_between(const Side& before, const Side& after) {
  model::Variables old_facts = facts_of(before);
  model::Variables new_facts = facts_of(after);
  for (const auto& [key, value] : old_facts) new_facts.try_emplace(key);
  std::vector<Difference::Change> changes;
  for (const auto& [key, value] : new_facts) {
    if (old_facts[key] != value) changes.push_back({key, old_facts[key], value});
  }
  return changes;
}

Difference difference_of(Difference::Kind kind, const Side& side) {
  const model::Target& target = side.target();
  Difference difference{kind, side.row().id, target.recipe ? target.recipe->name : ""};
  for (const auto& [key, value] : target.values.entries()) {
    if (model::is_known_key(key) || side.is_axis(key)) difference.values.set(key, value);
  }
  return difference;
}

/// A change that several tuples of a wheel have in common is listed once.
void add_altered(const std::vector<Side>& new_sides, Comparison& result) {
  std::map<std::size_t, std::set<Strings>> listed_changes;  // by row
  for (const Side& side : new_sides) {
    if (side.partner == nullptr) continue;
    std::set<Strings>& of_row = listed_changes[side.position];
    Difference altered = difference_of(Difference::Kind::altered, side);
    altered.changes = changes_between(*side.partner, side);
    std::erase_if(altered.changes, [&](const Difference::Change& change) {
      return !of_row.insert({change.key, change.before, change.after}).second;
    });
    if (!altered.changes.empty()) result.differences.push_back(std::move(altered));
  }
  result.unchanged =
      std::ranges::count_if(listed_changes, [](const auto& row) { return row.second.empty(); });
}

std::vector<Side> sides_of(const Expansion& expansion) {
  std::vector<Side> sides;
  sides.reserve(expansion.selected.size());
  for (const std::size_t position : expansion.selected) {
    for (const model::Target& tuple : expansion.targets()[position].tuples())
      sides.push_back({&expansion, position, &tuple});
  }
  return sides;
}

using Kind = Difference::Kind;

std::string diff_summary(const Comparison& comparison) {
  if (comparison.differences.empty())
    return fmt::format("No wheel changes: {} unchanged", comparison.unchanged);
  return fmt::format("{} removed, {} altered, {} added, {} unchanged", comparison.count(Kind::removed),
                     comparison.count(Kind::altered), comparison.count(Kind::added), comparison.unchanged);
}

std::string change_text(const Difference::Change& change) {
  const auto shown = [](const std::string& value) { return value.empty() ? "(none)" : value; };
  return fmt::format("{}: {} -> {}", change.key, shown(change.before), shown(change.after));
}

}  // namespace

std::size_t Comparison::count(Difference::Kind kind) const {
  return std::ranges::count_if(differences, [&](const Difference& one) { return one.kind == kind; });
}

Comparison compare(const Expansion& before, const Expansion& after) {
  std::vector<Side> old_sides = sides_of(before);
  std::vector<Side> new_sides = sides_of(after);
  find_partners(old_sides, new_sides);
  Comparison result;
  for (const Side& side : old_sides) {
    if (side.partner == nullptr) result.differences.push_back(difference_of(Difference::Kind::removed, side));
  }
  add_altered(new_sides, result);
  for (const Side& side : new_sides) {
    if (side.partner == nullptr) result.differences.push_back(difference_of(Difference::Kind::added, side));
  }
  return result;
}

std::string diff_text(const Comparison& comparison) {
  std::string text;
  for (const Difference& one : comparison.differences) {
    const char sign = one.kind == Kind::removed ? '-' : one.kind == Kind::added ? '+' : '~';
    text += fmt::format("{} {}", sign, one.id);
    text += one.kind == Kind::altered || one.values.entries().empty()
                ? "\n"
                : "  " + printable(model::describe(one.values)) + "\n";
    for (const Difference::Change& change : one.changes)
      text += "    " + printable(change_text(change)) + "\n";
  }
  return text + diff_summary(comparison) + "\n";
}

std::string diff_markdown(const Comparison& comparison) {
  Table table{{"change", "id", "details"}};
  for (const Difference& one : comparison.differences) {
    Strings details;
    for (const Difference::Change& change : one.changes) details.push_back(change_text(change));
    table.rows.push_back(
        {name_of(one.kind), one.id, details.empty() ? model::describe(one.values) : join(details, "; ")});
  }
  return fmt::format("**{}**\n{}", diff_summary(comparison),
                     table.rows.empty() ? "" : "\n" + as_markdown(table));
}

std::string diff_json(const Comparison& comparison) {
  using Json = nlohmann::ordered_json;
  Json result = {{"removed", Json::array()},
                 {"altered", Json::array()},
                 {"added", Json::array()},
                 {"unchanged", comparison.unchanged}};
  for (const Difference& one : comparison.differences) {
    Json entry = {{"id", one.id}, {"wheel", one.wheel}, {"values", Json::object()}};
    for (const auto& [key, value] : one.values.entries()) entry["values"][key] = value;
    for (const Difference::Change& change : one.changes)
      entry["changes"][change.key] = {{"old", change.before}, {"new", change.after}};
    result[name_of(one.kind)].push_back(std::move(entry));
  }
  return result.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tebuild::matrix
