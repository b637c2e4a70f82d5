#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tebuild/base/table.hpp"
#include "tebuild/matrix/diff.hpp"

namespace tebuild::matrix {
namespace {

using Kind = Difference::Kind;

const char* kind_name(Kind kind) {
  return kind == Kind::removed ? "removed" : kind == Kind::added ? "added" : "altered";
}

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
        {kind_name(one.kind), one.id, details.empty() ? model::describe(one.values) : join(details, "; ")});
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
    result[kind_name(one.kind)].push_back(std::move(entry));
  }
  return result.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tebuild::matrix
