#include "tebuild/matrix/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::matrix {
namespace {

using Entries = std::vector<model::Tuple::Entry>;

void add_list(Entries& entries, std::string_view key, const Strings& items) {
  for (std::size_t i = 0; i < items.size(); ++i) entries.emplace_back(fmt::format("{}.{}", key, i), items[i]);
}

Entries usual_entries(const config::ReleaseFile& file, const model::Target& target) {
  Entries entries;
  entries.reserve(target.values.entries().size() + 4);
  entries.emplace_back("id", target.id);
  if (target.recipe) entries.emplace_back("wheel", target.recipe->name);
  for (const model::Tuple::Entry& entry : target.values.entries()) {
    if (model::root_key(entry.first) != "runner") entries.push_back(entry);
  }
  if (contains(target.runner, ",") || target.values.has("runner.0")) {
    add_list(entries, "runner", split(target.runner, ','));
  } else {
    entries.emplace_back("runner", target.runner);
  }
  Strings needs = target.needs;
  for (const config::WheelEntry& wheel : file.wheels) {
    if (wheel.recipe.is_companion()) std::erase(needs, wheel.recipe.name);
  }
  add_list(entries, "needs", needs);
  if (!target.served.empty() && !has_root_key(target.values, "serves"))
    add_list(entries, "serves", model::served_tuples(target));
  return entries;
}

/// A template that is one key alone copies it whole, be it a list, and is left out of rows without it.
void add_stated(Evaluator& evaluator, const config::Derivation& stated, const model::Target& target,
                const Entries& usual, Entries& entries) {
  const config::Case* chosen =
      evaluator.first_match(stated.cases, target.values, target.recipe ? &target.recipe->name : nullptr);
  if (chosen == nullptr) return;
  const std::string& text = chosen->text.text();
  const std::string name =
      text.starts_with('{') && text.ends_with('}') ? text.substr(1, text.size() - 2) : "";
  const std::size_t before = entries.size();
  for (const auto& [key, value] : usual) {
    if (model::root_key(key) == name) entries.emplace_back(stated.key + key.substr(name.size()), value);
  }
  if (entries.size() > before || name == "sm") return;
  const auto placeholders = [&](std::string_view inner) {
    // Unlike a wheel's settings, a row keeps +PTX.
    return inner == "sm" ? model::tuple_placeholder(target.values, inner)
                         : model::placeholder(evaluator.file.project, target, inner);
  };
  if (auto value = evaluator.evaluate(*chosen, target.values, placeholders, !model::is_identifier(name))) {
    entries.emplace_back(stated.key, std::move(*value));
  }
}

std::string row_json(const model::Tuple& row) {
  using Json = nlohmann::ordered_json;
  Json object = Json::object();
  auto& members = object.get_ref<Json::object_t&>();
  members.reserve(row.entries().size());
  for (const auto& [key, value] : row.entries()) {
    // In a workflow's `if:` the string "false" would be true.
    const std::string_view text = value;
    Json item = text == "true" || text == "false" ? Json(text == "true") : Json(value);
    if (key.find('.') == std::string::npos) {
      members.emplace_back(key, std::move(item));  // a tuple's keys are distinct
    } else {
      object[Json::json_pointer("/" + replace_all(key, ".", "/"))] = std::move(item);
    }
  }
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// The column of a leaf: the items of a list share one.
std::string column_of(const std::string& key) {
  const std::size_t dot = key.rfind('.');
  return dot != std::string::npos && packaging::is_number(key.substr(dot + 1)) ? key.substr(0, dot) : key;
}

std::size_t utf16_bytes(std::string_view utf8) {
  std::size_t units = 0;
  for (const unsigned char byte : utf8) units += byte >= 0xF0 ? 2 : (byte & 0xC0) != 0x80 ? 1 : 0;
  return 2 * units;
}

}  // namespace

Rows selected_rows(const Expansion& expansion) {
  Rows rows;
  for (const std::size_t position : expansion.selected) {
    if (!expansion.targets()[position].is_companion()) rows.push_back(&expansion.targets()[position]);
  }
  return rows;
}

Rows shard(const Rows& rows, const std::string& part) {
  const Strings numbers = split(part, '/');
  const auto read = [&](std::size_t i) {
    return numbers.size() == 2 && packaging::is_number(numbers[i]) && numbers[i].size() <= 7
               ? std::stol(numbers[i])
               : 0;
  };
  const long index = read(0);
  const long count = read(1);
  if (index < 1 || index > count) {
    throw Error(ExitCode::usage, fmt::format("--shard {}: expected I/N, with I from 1 to N", printable(part)),
                "write it like 1/3");
  }
  const auto start = [&](long i) {
    return rows.begin() + (static_cast<long>(rows.size()) * i + count - 1) / count;
  };
  return {start(index - 1), start(index)};
}

model::Tuple output_row(Evaluator& evaluator, const model::Target& target) {
  const config::ReleaseFile& file = evaluator.file;
  Entries usual = usual_entries(file, target);
  if (file.row.empty()) return model::Tuple(std::move(usual));
  Entries entries;
  for (const config::Derivation& stated : file.row) add_stated(evaluator, stated, target, usual, entries);
  return model::Tuple(std::move(entries));
}

model::Tuple output_row(const Expansion& expansion, const model::Target& target) {
  Evaluator evaluator(*expansion.file);
  return output_row(evaluator, target);
}

std::string matrix_json(Evaluator& evaluator, const Rows& rows) {
  std::string text = "{\"include\":[";
  for (const model::Target* row : rows)
    text.append(row == rows.front() ? "" : ",").append(row_json(output_row(evaluator, *row)));
  return text += "]}";
}

Table matrix_table(Evaluator& evaluator, const Rows& rows) {
  Table table;
  std::vector<model::Tuple> all;
  for (const model::Target* row : rows) {
    // A new column goes after the one before it in its row, so that cores do not push `python` to the end.
    auto place = table.header.begin();
    for (const auto& entry : all.emplace_back(output_row(evaluator, *row)).entries()) {
      const auto found = std::ranges::find(table.header, column_of(entry.first));
      place = (found != table.header.end() ? found : table.header.insert(place, column_of(entry.first))) + 1;
    }
  }
  for (const model::Tuple& row : all) {
    Strings& cells = table.rows.emplace_back(table.header.size());
    for (const auto& [key, value] : row.entries()) {
      std::string& cell = cells[std::ranges::find(table.header, column_of(key)) - table.header.begin()];
      cell += (cell.empty() ? "" : ", ") + value;
    }
  }
  if (table.header.empty()) table.header = {"id"};
  return table;
}

std::string github_output(const std::string& json, std::size_t count) {
  constexpr std::size_t most_bytes = 1'000'000;
  // JSON contains no raw line break, so no value can end the line and start an output of its own.
  std::string lines = fmt::format("matrix={}\ncount={}\n", json, count);
  const std::size_t shards = std::max((count - 1) / github_job_limit, utf16_bytes(lines) / most_bytes) + 1;
  const std::string fix =
      fmt::format("select fewer rows, or split them over {0} matrices with --shard 1/{0} and so on", shards);
  if (count > github_job_limit) {
    throw Error(fmt::format("GitHub would refuse this matrix: {} rows are more than its 256 jobs", count),
                fix);
  }
  if (utf16_bytes(lines) > most_bytes) {
    throw Error(
        fmt::format(
            "GitHub would refuse this matrix: as UTF-16 it takes {}, and a job's outputs may take 1 MB",
            human_size(utf16_bytes(lines))),
        fix);
  }
  return lines;
}

}  // namespace tebuild::matrix
