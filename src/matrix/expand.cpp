#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/matrix/grid.hpp"

namespace tebuild::matrix {
namespace {

constexpr std::size_t bytes_of_entry = 64;

std::size_t bytes_of(const config::Value& value) {
  std::size_t bytes = 0;
  for (const auto& [key, text] : value.leaves.entries()) bytes += bytes_of_entry + key.size() + text.size();
  return bytes;
}

/// Adds up what an expansion would take, to refuse it before the memory is spent.
class SizeLimits {
 public:
  explicit SizeLimits(const Evaluator& evaluator) : findings_(evaluator.findings) {
    const auto takes_every_tuple = [](const config::WheelEntry& wheel) {
      return wheel.recipe.kind == model::WheelKind::extension && wheel.when.alternatives.empty();
    };
    rows_of_tuple_ =
        std::max<std::size_t>(1, std::ranges::count_if(evaluator.file.wheels, takes_every_tuple));
  }

  void add_grid(const Grid& grid, const config::Node& at) {
    rows_ += grid.size() * rows_of_tuple_;
    if (rows_ > config::limits::rows) refuse(at, "this expands past the limit of 1,000,000 rows");
    for (const config::Axis& axis : grid.axes()) {
      for (const config::Value& value : axis.values)
        add_bytes(grid.size() / axis.values.size() * bytes_of(value), at);
    }
  }
  void add_bytes(std::size_t bytes, const config::Node& at) {
    if ((bytes_ += bytes) > config::limits::row_bytes)
      refuse(at, "the rows would be larger than the limit of 1 GiB");
  }
  void add_matches(const Grid& grid, std::size_t matches, const config::Node& at) {
    for (const config::Axis& axis : grid.axes())
      matches_ += 16 * axis.values.size();  // comparing costs more than visiting
    if ((matches_ += matches) > config::limits::matches) {
      refuse(at, "`include` and `exclude` match past the limit of 200,000,000 combinations");
    }
  }

 private:
  void refuse(const config::Node& at, const char* message) const {
    findings_.refuse(at, "limit", message, "shorten the axes, or split the file");
  }

  const config::Findings& findings_;
  std::size_t rows_of_tuple_ = 1;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
  std::size_t matches_ = 0;
};

/// A key that `include` adds to combinations, and for each combination the last entry to add it.
struct Extra {
  std::string key;
  std::vector<const config::Value*> values;
};

class Expander {
 public:
  Expander(Expansion& expansion, const Changes& changes, Evaluator& evaluator)
      : expansion_(expansion),
        file_(*expansion.file),
        evaluator_(evaluator),
        changes_(changes),
        limits_(evaluator) {}

  void run() {
    std::vector<const config::Block*> entries;
    for (const config::Block& block : file_.tuples) entries.push_back(&block);
    for (std::size_t i = 0; changes_.profile != nullptr && i < changes_.profile->tuples.size(); ++i) {
      entries.push_back(&changes_.profile->tuples[i]);
    }
    const Grid matrix = grid_of(file_.matrix);
    if (file_.matrix.node != nullptr) limits_.add_grid(matrix, *file_.matrix.node);
    for (const config::Block* block : entries) limits_.add_grid(grid_of(*block), *block->node);
    limit_filters(matrix);

    expand_matrix(matrix);
    for (const config::Block* block : entries) append_block(*block);
    for (const config::Axis& axis : changes_.set) set_where_no_axis(axis);
  }

 private:
  Grid grid_of(const config::Block& block) const {
    std::vector<config::Axis> axes = block.axes;
    for (config::Axis& axis : axes) {
      for (const config::Axis& replacement : changes_.set) {
        if (replacement.key == axis.key) axis = replacement;
      }
    }
    return Grid(std::move(axes));
  }

  void limit_filters(const Grid& grid) {
    for (const config::Block& entry : file_.excludes)
      limits_.add_matches(grid, Grid::count(grid.filter(entry)), *entry.node);
    std::map<std::string, std::size_t> largest;
    for (const config::Block& entry : file_.includes) {
      const std::size_t matches = Grid::count(grid.filter(entry));
      limits_.add_matches(grid, matches * entry.axes.size(), *entry.node);
      for (const config::Axis& axis : entry.axes) {
        if (grid.has_axis(axis.key)) continue;
        const std::size_t bytes = grid.size() * sizeof(void*) + matches * bytes_of(axis.values.front());
        std::size_t& counted = largest[axis.key];
        limits_.add_bytes(std::max(bytes, counted) - counted, *entry.node);
        counted = std::max(bytes, counted);
      }
    }
  }

  void drop(const Grid& grid, std::size_t combination, const config::Node* by, bool unpublished) {
    if (changes_.keep_dropped) expansion_.dropped.push_back({grid.tuple(combination), by, unpublished});
  }

  /// All combinations, less those where `published` stands for something that torch does not have.
  std::vector<bool> published_combinations(const Grid& grid) {
    std::vector<bool> alive(grid.size(), true);
    for (std::size_t axis = 0; axis < grid.axes().size(); ++axis) {
      const std::vector<config::Value>& values = grid.axes()[axis].values;
      if (std::ranges::none_of(values, [](const config::Value& value) { return value.from_table; })) continue;
      for (std::size_t i = 0; i < grid.size(); ++i) {
        const config::Value& value = grid.value(i, axis);
        if (!alive[i] || !value.from_table || file_.table.publishes(grid.tuple(i))) continue;
        alive[i] = false;
        drop(grid, i, value.node, true);
      }
    }
    if (std::ranges::find(alive, false) != alive.end()) warn_of_lost_values(grid, alive);
    return alive;
  }

  /// A torch that is missing from the table must not lose its rows in silence.
  void warn_of_lost_values(const Grid& grid, const std::vector<bool>& alive) {
    for (std::size_t axis = 0; axis < grid.axes().size(); ++axis) {
      std::set<const config::Value*> kept;
      for (std::size_t i = 0; i < grid.size(); ++i) {
        if (alive[i]) kept.insert(&grid.value(i, axis));
      }
      for (const config::Value& value : grid.axes()[axis].values) {
        if (value.from_table || value.node == nullptr || kept.contains(&value)) continue;
        if (kept.empty() && grid.axes()[axis].key != model::default_framework().name) continue;
        evaluator_.findings.warning(
            *value.node, "matches-nothing",
            fmt::format("`published` leaves no row for {}", model::describe(value.leaves)),
            "remove the value, or describe that torch under `compatibility:`");
      }
    }
  }

  std::vector<bool> surviving_combinations(const Grid& grid) {
    const std::vector<bool> published = published_combinations(grid);
    std::vector<bool> alive = published;
    for (const config::Block& entry : file_.excludes) {
      bool matched = false;
      grid.for_each(grid.filter(entry), [&](std::size_t i) {
        matched = matched || published[i];
        if (alive[i]) drop(grid, i, entry.node, false);
        alive[i] = false;
      });
      if (matched) evaluator_.matched.insert(entry.node);
    }
    return alive;
  }

  /// Gives the entry's extra keys to the combinations that it matches, and says if there were any.
  static bool extend(const Grid& grid, const std::vector<bool>& alive, const config::Block& entry,
                     std::deque<Extra>& extras) {
    const Grid::Filter filter = grid.filter(entry);
    if (Grid::count(filter) == 0) return false;
    std::vector<std::pair<Extra*, const config::Value*>> added;
    for (const config::Axis& axis : entry.axes) {
      if (grid.has_axis(axis.key)) continue;
      auto extra = std::ranges::find_if(extras, [&](const Extra& known) { return known.key == axis.key; });
      added.emplace_back(
          extra != extras.end() ? &*extra : &extras.emplace_back(Extra{axis.key, {grid.size(), nullptr}}),
          &axis.values.front());
    }
    bool matched = false;
    grid.for_each(filter, [&](std::size_t i) {
      matched = matched || alive[i];
      for (const auto& [extra, value] : added) extra->values[i] = value;
    });
    return matched;
  }

  /// The entries of `include` that extend combinations in the file as it is written. When --set
  /// takes those combinations away, such an entry goes with them instead of becoming a row.
  std::set<const config::Block*> extending_entries() {
    std::set<const config::Block*> result;
    if (changes_.set.empty() || file_.includes.empty()) return result;
    const Grid written(file_.matrix.axes);
    SizeLimits(evaluator_).add_grid(written, *file_.matrix.node);
    const std::size_t dropped = expansion_.dropped.size();
    const std::vector<bool> alive = surviving_combinations(written);
    expansion_.dropped.resize(dropped);
    for (const config::Block& entry : file_.includes) {
      written.for_each(written.filter(entry), [&](std::size_t i) {
        if (alive[i]) result.insert(&entry);
      });
    }
    return result;
  }

  void expand_matrix(const Grid& grid) {
    const std::vector<bool> alive = surviving_combinations(grid);
    const std::set<const config::Block*> extending = extending_entries();
    std::deque<Extra> extras;
    std::vector<const config::Block*> standalone;
    for (const config::Block& entry : file_.includes) {
      if (!extend(grid, alive, entry, extras) && !extending.contains(&entry)) standalone.push_back(&entry);
    }
    expansion_.tuples.reserve(std::ranges::count(alive, true) + standalone.size());
    for (std::size_t i = 0; i < grid.size(); ++i) {
      if (!alive[i]) continue;
      const auto has_value = [&](const Extra& extra) { return extra.values[i] != nullptr; };
      model::Tuple tuple = grid.tuple(i, std::ranges::count_if(extras, has_value));
      for (const Extra& extra : extras) {
        if (has_value(extra)) tuple.append(extra.values[i]->leaves);
      }
      append(std::move(tuple), file_.matrix);
    }
    for (const config::Block* entry : standalone) {
      limits_.add_grid(grid_of(*entry), *entry->node);
      append_block(*entry);
    }
  }

  void append(model::Tuple tuple, const config::Block& origin) {
    expansion_.tuples.emplace_back().values = std::move(tuple);
    expansion_.origins.push_back(&origin);
  }

  void append_block(const config::Block& block) {
    const Grid grid = grid_of(block);
    const std::vector<bool> alive = published_combinations(grid);
    for (std::size_t i = 0; i < grid.size(); ++i) {
      if (alive[i]) append(grid.tuple(i), block);
    }
  }

  /// --set for a key that `include` adds, that `derive` gives, or that no tuple has yet.
  void set_where_no_axis(const config::Axis& axis) {
    const auto has_key = [&](const model::Target& tuple) { return has_root_key(tuple.values, axis.key); };
    std::vector<model::Target> tuples = std::exchange(expansion_.tuples, {});
    const std::vector<const config::Block*> origins = std::exchange(expansion_.origins, {});
    const bool for_all = std::ranges::none_of(tuples, has_key) ||
                         std::ranges::any_of(file_.derive, [&](const config::Derivation& derived) {
                           return derived.key == axis.key;
                         });
    for (std::size_t i = 0; i < tuples.size(); ++i) {
      if (origins[i]->find(axis.key) != nullptr || !(for_all || has_key(tuples[i]))) {
        append(std::move(tuples[i].values), *origins[i]);
        continue;
      }
      tuples[i].values.erase(axis.key);
      for (const config::Value& value : axis.values) {
        model::Tuple tuple = tuples[i].values;
        tuple.append(value.leaves);
        if (!value.from_table || file_.table.publishes(tuple)) append(std::move(tuple), *origins[i]);
      }
      if (expansion_.tuples.size() > config::limits::rows) {
        throw Error("--set expands past the limit of 1,000,000 rows", "give fewer values");
      }
    }
  }

  Expansion& expansion_;
  const config::ReleaseFile& file_;
  Evaluator& evaluator_;
  const Changes& changes_;
  SizeLimits limits_;
};

}  // namespace

void expand_tuples(Expansion& expansion, const Changes& changes, Evaluator& evaluator) {
  Expander(expansion, changes, evaluator).run();
}

const config::Node& Expansion::origin_of(std::size_t tuple, std::string_view key) const {
  const model::Tuple& values = tuples[tuple].values;
  const auto written_in = [&](const config::Block& block) -> const config::Node* {
    const config::Axis* axis = block.find(key);
    for (std::size_t i = 0; axis != nullptr && i < axis->values.size(); ++i) {
      if (axis->values[i].leaves.get(key) == values.get(key)) return axis->values[i].node;
    }
    return nullptr;
  };
  if (const config::Node* node = written_in(*origins[tuple])) return *node;
  for (auto entry = file->includes.rbegin();
       origins[tuple] == &file->matrix && entry != file->includes.rend(); ++entry) {
    const bool applies = std::ranges::all_of(entry->axes, [&](const config::Axis& axis) {
      return file->matrix.find(axis.key) == nullptr ||
             axis.values.front().leaves.get(axis.key) == values.get(axis.key);
    });
    if (const config::Node* node = applies ? written_in(*entry) : nullptr) return *node;
  }
  for (const config::Derivation& derived : file->derive) {
    for (const config::Case& one : derived.cases) {
      if (derived.key == key && matches(one.when, values)) return *one.node;
    }
  }
  return *origins[tuple]->node;
}

}  // namespace tebuild::matrix
