#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/matrix/grid.hpp"

namespace tebuild::matrix {
namespace {

constexpr std::size_t bytes_of_entry = 64;

std::size_t bytes_of(const Value& value) {
  std::size_t bytes = 0;
  for (const auto& [key, text] : value.leaves.entries()) bytes += bytes_of_entry + key.size() + text.size();
  return bytes;
}

/// Adds up what an expansion would take, to refuse it before the memory is spent.
class Budget {
 public:
  explicit Budget(const Spec& spec) : document_(spec.document) {
    const auto takes_every_tuple = [](const WheelSpec& wheel) {
      return wheel.recipe.kind == model::WheelKind::extension && wheel.when.alternatives.empty();
    };
    rows_of_tuple_ =
        std::max<std::size_t>(1, std::count_if(spec.wheels.begin(), spec.wheels.end(), takes_every_tuple));
  }

  void add_grid(const Grid& grid, const Node& at) {
    rows_ += grid.size() * rows_of_tuple_;
    if (rows_ > limits::rows) refuse(at, "this expands past the limit of 1,000,000 rows");
    for (const Axis& axis : grid.axes()) {
      for (const Value& value : axis.values)
        add_bytes(grid.size() / axis.values.size() * bytes_of(value), at);
    }
  }
  void add_bytes(std::size_t bytes, const Node& at) {
    if ((bytes_ += bytes) > limits::row_bytes) refuse(at, "the rows would be larger than the limit of 1 GiB");
  }
  void add_matches(const Grid& grid, std::size_t matches, const Node& at) {
    for (const Axis& axis : grid.axes())
      matches_ += 16 * axis.values.size();  // comparing costs more than visiting
    if ((matches_ += matches) > limits::matches) {
      refuse(at, "`include` and `exclude` match past the limit of 200,000,000 combinations");
    }
  }

 private:
  void refuse(const Node& at, const char* message) const {
    document_.refuse(at, "limit", message, "shorten the axes, or split the file");
  }

  const Document& document_;
  std::size_t rows_of_tuple_ = 1;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
  std::size_t matches_ = 0;
};

/// A key that `include` adds to combinations, and for each combination the last entry to add it.
struct Extra {
  std::string key;
  std::vector<const Value*> values;
};

class Expander {
 public:
  Expander(Expansion& expansion, const Changes& changes)
      : expansion_(expansion), spec_(*expansion.spec), changes_(changes), budget_(spec_) {}

  void run() {
    std::vector<const Block*> entries;
    for (const Block& block : spec_.tuples) entries.push_back(&block);
    for (std::size_t i = 0; changes_.profile != nullptr && i < changes_.profile->tuples.size(); ++i) {
      entries.push_back(&changes_.profile->tuples[i]);
    }
    const Grid matrix = grid_of(spec_.matrix);
    if (spec_.matrix.node != nullptr) budget_.add_grid(matrix, *spec_.matrix.node);
    for (const Block* block : entries) budget_.add_grid(grid_of(*block), *block->node);
    budget_filters(matrix);

    expand_matrix(matrix);
    for (const Block* block : entries) append_block(*block);
    for (const Axis& axis : changes_.set) set_where_no_axis(axis);
  }

 private:
  Grid grid_of(const Block& block) const {
    std::vector<Axis> axes = block.axes;
    for (Axis& axis : axes) {
      for (const Axis& replacement : changes_.set) {
        if (replacement.key == axis.key) axis = replacement;
      }
    }
    return Grid(std::move(axes));
  }

  void budget_filters(const Grid& grid) {
    for (const Block& entry : spec_.excludes)
      budget_.add_matches(grid, Grid::count(grid.filter(entry)), *entry.node);
    std::map<std::string, std::size_t> largest;
    for (const Block& entry : spec_.includes) {
      const std::size_t matches = Grid::count(grid.filter(entry));
      budget_.add_matches(grid, matches * entry.axes.size(), *entry.node);
      for (const Axis& axis : entry.axes) {
        if (grid.has_axis(axis.key)) continue;
        const std::size_t bytes = grid.size() * sizeof(void*) + matches * bytes_of(axis.values.front());
        std::size_t& counted = largest[axis.key];
        budget_.add_bytes(std::max(bytes, counted) - counted, *entry.node);
        counted = std::max(bytes, counted);
      }
    }
  }

  void drop(const Grid& grid, std::size_t combination, const Node* by, bool unpublished) {
    if (changes_.keep_dropped) expansion_.dropped.push_back({grid.tuple(combination), by, unpublished});
  }

  /// All combinations, less those where `published` stands for something that torch does not have.
  std::vector<bool> published_combinations(const Grid& grid) {
    std::vector<bool> alive(grid.size(), true);
    for (std::size_t axis = 0; axis < grid.axes().size(); ++axis) {
      const std::vector<Value>& values = grid.axes()[axis].values;
      if (std::none_of(values.begin(), values.end(), [](const Value& value) { return value.from_table; }))
        continue;
      for (std::size_t i = 0; i < grid.size(); ++i) {
        const Value& value = grid.value(i, axis);
        if (!alive[i] || !value.from_table || spec_.table.publishes(grid.tuple(i))) continue;
        alive[i] = false;
        drop(grid, i, value.node, true);
      }
    }
    if (std::find(alive.begin(), alive.end(), false) != alive.end()) warn_of_lost_values(grid, alive);
    return alive;
  }

  /// A torch that the table lacks must not lose its rows in silence.
  void warn_of_lost_values(const Grid& grid, const std::vector<bool>& alive) {
    for (std::size_t axis = 0; axis < grid.axes().size(); ++axis) {
      std::set<const Value*> kept;
      for (std::size_t i = 0; i < grid.size(); ++i) {
        if (alive[i]) kept.insert(&grid.value(i, axis));
      }
      for (const Value& value : grid.axes()[axis].values) {
        if (value.from_table || value.node == nullptr || kept.contains(&value)) continue;
        if (kept.empty() && grid.axes()[axis].key != "torch") continue;
        spec_.document.warning(*value.node, "matches-nothing",
                               fmt::format("`published` leaves no row for {}", model::describe(value.leaves)),
                               "remove the value, or describe that torch under `compatibility:`");
      }
    }
  }

  std::vector<bool> surviving_combinations(const Grid& grid) {
    const std::vector<bool> published = published_combinations(grid);
    std::vector<bool> alive = published;
    for (const Block& entry : spec_.excludes) {
      grid.for_each(grid.filter(entry), [&](std::size_t i) {
        entry.has_matched = entry.has_matched || published[i];
        if (alive[i]) drop(grid, i, entry.node, false);
        alive[i] = false;
      });
    }
    return alive;
  }

  /// Gives the entry's extra keys to the combinations that it matches, and says if there were any.
  static bool extend(const Grid& grid, const std::vector<bool>& alive, const Block& entry,
                     std::deque<Extra>& extras) {
    const Grid::Filter filter = grid.filter(entry);
    if (Grid::count(filter) == 0) return false;
    std::vector<std::pair<Extra*, const Value*>> added;
    for (const Axis& axis : entry.axes) {
      if (grid.has_axis(axis.key)) continue;
      auto extra = std::find_if(extras.begin(), extras.end(),
                                [&](const Extra& known) { return known.key == axis.key; });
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
  std::set<const Block*> extending_entries() {
    std::set<const Block*> result;
    if (changes_.set.empty() || spec_.includes.empty()) return result;
    const Grid written(spec_.matrix.axes);
    Budget(spec_).add_grid(written, *spec_.matrix.node);
    const std::size_t dropped = expansion_.dropped.size();
    const std::vector<bool> alive = surviving_combinations(written);
    expansion_.dropped.resize(dropped);
    for (const Block& entry : spec_.includes) {
      written.for_each(written.filter(entry), [&](std::size_t i) {
        if (alive[i]) result.insert(&entry);
      });
    }
    return result;
  }

  void expand_matrix(const Grid& grid) {
    const std::vector<bool> alive = surviving_combinations(grid);
    const std::set<const Block*> extending = extending_entries();
    std::deque<Extra> extras;
    std::vector<const Block*> standalone;
    for (const Block& entry : spec_.includes) {
      if (!extend(grid, alive, entry, extras) && !extending.contains(&entry)) standalone.push_back(&entry);
    }
    expansion_.tuples.reserve(std::count(alive.begin(), alive.end(), true) + standalone.size());
    for (std::size_t i = 0; i < grid.size(); ++i) {
      if (!alive[i]) continue;
      const auto has_value = [&](const Extra& extra) { return extra.values[i] != nullptr; };
      model::Tuple tuple = grid.tuple(i, std::count_if(extras.begin(), extras.end(), has_value));
      for (const Extra& extra : extras) {
        if (has_value(extra)) tuple.append(extra.values[i]->leaves);
      }
      append(std::move(tuple), spec_.matrix);
    }
    for (const Block* entry : standalone) {
      budget_.add_grid(grid_of(*entry), *entry->node);
      append_block(*entry);
    }
  }

  void append(model::Tuple tuple, const Block& origin) {
    expansion_.tuples.emplace_back().values = std::move(tuple);
    expansion_.origins.push_back(&origin);
  }

  void append_block(const Block& block) {
    const Grid grid = grid_of(block);
    const std::vector<bool> alive = published_combinations(grid);
    for (std::size_t i = 0; i < grid.size(); ++i) {
      if (alive[i]) append(grid.tuple(i), block);
    }
  }

  /// --set for a key that `include` adds, that `derive` gives, or that no tuple has yet.
  void set_where_no_axis(const Axis& axis) {
    const auto has_key = [&](const model::Target& tuple) { return has_root_key(tuple.values, axis.key); };
    std::vector<model::Target> tuples = std::exchange(expansion_.tuples, {});
    const std::vector<const Block*> origins = std::exchange(expansion_.origins, {});
    const bool for_all = std::none_of(tuples.begin(), tuples.end(), has_key) ||
                         std::any_of(spec_.derive.begin(), spec_.derive.end(),
                                     [&](const Derivation& derived) { return derived.key == axis.key; });
    for (std::size_t i = 0; i < tuples.size(); ++i) {
      if (origins[i]->find(axis.key) != nullptr || !(for_all || has_key(tuples[i]))) {
        append(std::move(tuples[i].values), *origins[i]);
        continue;
      }
      tuples[i].values.erase(axis.key);
      for (const Value& value : axis.values) {
        model::Tuple tuple = tuples[i].values;
        tuple.append(value.leaves);
        if (!value.from_table || spec_.table.publishes(tuple)) append(std::move(tuple), *origins[i]);
      }
      if (expansion_.tuples.size() > limits::rows) {
        throw Error(ExitCode::failed, "--set expands past the limit of 1,000,000 rows", "give fewer values");
      }
    }
  }

  Expansion& expansion_;
  Spec& spec_;
  const Changes& changes_;
  Budget budget_;
};

}  // namespace

void expand_tuples(Expansion& expansion, const Changes& changes) { Expander(expansion, changes).run(); }

const Node& Expansion::origin_of(std::size_t tuple, std::string_view key) const {
  const model::Tuple& values = tuples[tuple].values;
  const auto written_in = [&](const Block& block) -> const Node* {
    const Axis* axis = block.find(key);
    for (std::size_t i = 0; axis != nullptr && i < axis->values.size(); ++i) {
      if (axis->values[i].leaves.get(key) == values.get(key)) return axis->values[i].node;
    }
    return nullptr;
  };
  if (const Node* node = written_in(*origins[tuple])) return *node;
  for (auto entry = spec->includes.rbegin();
       origins[tuple] == &spec->matrix && entry != spec->includes.rend(); ++entry) {
    const bool applies = std::all_of(entry->axes.begin(), entry->axes.end(), [&](const Axis& axis) {
      return spec->matrix.find(axis.key) == nullptr ||
             axis.values.front().leaves.get(axis.key) == values.get(axis.key);
    });
    if (const Node* node = applies ? written_in(*entry) : nullptr) return *node;
  }
  for (const Derivation& derived : spec->derive) {
    const Case* chosen = derived.key == key ? first_match(derived.cases, values) : nullptr;
    if (chosen != nullptr) return *chosen->node;
  }
  return *origins[tuple]->node;
}

}  // namespace tebuild::matrix
