#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/packaging/wheel_name.hpp"

namespace tebuild::matrix {
namespace {

using model::Target;
using model::Tuple;
using Members = std::vector<std::uint32_t>;

std::string runner_for(Evaluator& evaluator, const Target& target) {
  Strings labels;
  for (const auto& [key, value] : target.values.entries()) {
    if (model::root_key(key) == "runner" && !value.empty()) labels.push_back(value);
  }
  if (!labels.empty()) return join(labels, ",");
  const std::string* wheel = target.recipe ? &target.recipe->name : nullptr;
  if (const config::Case* chosen = evaluator.first_match(evaluator.file.runners, target.values, wheel)) {
    const model::Lookup placeholders = model::lookup_in(evaluator.file.project, target);
    std::string text = evaluator.evaluate(*chosen, target.values, placeholders, true).value_or("");
    if (!text.empty()) return text;
  }
  return target.values.get("arch") == "aarch64" ? "ubuntu-24.04-arm" : "ubuntu-24.04";
}

void add_test_runner(const std::string& labels, Target& target) {
  if (!labels.empty() && !contains(target.test_runners, labels)) target.test_runners.push_back(labels);
}

void choose_test_runners(Evaluator& evaluator, Target& target) {
  for (const model::RunnerCase& entry : target.recipe->test.runners) {
    const config::Case& one = evaluator.file.test_runners.at(entry.position);
    if (!evaluator.holds(one.when, target.values, &target.recipe->name)) continue;
    const model::Lookup placeholders = model::lookup_in(evaluator.file.project, target);
    add_test_runner(evaluator.evaluate(one, target.values, placeholders, true).value_or(""), target);
  }
}

/// The lowest of the tuples' CUDAs that knows all of `sm`; if none does, the highest, for `validate` to
/// refuse.
std::string core_cuda(const config::Compatibility& table, const std::set<std::string>& cudas,
                      const std::string& sm) {
  Strings rising(cudas.begin(), cudas.end());
  std::ranges::stable_sort(rising, packaging::numbers_less);
  const auto found = std::find_if(rising.begin(), rising.end() - 1, [&](const std::string& cuda) {
    return table.missing_targets(cuda, sm).empty();
  });
  return *found;
}

/// A core keeps the keys on which all of its tuples agree, but for `python` and the framework.
Tuple core_values(const Expansion& expansion, const model::Recipe& core, const Members& members,
                  Evaluator& evaluator) {
  Tuple values = expansion.tuples[members.front()].values;
  values.erase("python");
  values.erase(model::default_framework().name);
  values.erase(model::framework_named(core.framework).name);
  std::set<std::string> cudas;
  model::SmList sm;
  for (const std::uint32_t member : members) {
    const Tuple& tuple = expansion.tuples[member].values;
    cudas.insert(tuple.get("cuda"));
    sm.add({expansion.tuples[member].sm(), expansion.tuples[member].ptx()});
    std::set<std::string> disputed;
    for (const auto& [key, value] : values.entries()) {
      const std::string* theirs = tuple.find(key);
      if (key != "cuda" && key != "sm" && (theirs == nullptr || *theirs != value))
        disputed.emplace(model::root_key(key));
    }
    for (const std::string& key : disputed) values.erase(key);
  }
  if (!sm.native.empty()) values.set("sm", to_string(sm));
  values.set("cuda", core_cuda(expansion.file->table, cudas, values.get("sm")));
  derive_for_core(evaluator, values);
  return values;
}

model::Templates templated_pins(const config::WheelEntry& wheel) {
  std::vector<const model::Recipe*> recipes = {&wheel.recipe};
  for (const config::Override& change : wheel.overrides) recipes.push_back(&change.settings);
  model::Templates pins;
  for (const model::Recipe* recipe : recipes) {
    for (const model::Setting& setting : model::settings_of(*recipe)) {
      if (setting.key->merge == model::Merge::pins && !setting.value.placeholders().empty())
        pins.push_back(setting.value);
    }
  }
  return pins;
}

bool may_be_shared(const config::WheelEntry& wheel) {
  const auto shares = [](const config::Override& change) { return !change.settings.shared_by.empty(); };
  return !wheel.recipe.shared_by.empty() || std::ranges::any_of(wheel.overrides, shares);
}

bool may_have_labels(const config::WheelEntry& wheel) {
  const auto labels = [](const config::Override& change) { return !change.settings.variant.empty(); };
  return !wheel.recipe.variant.empty() || std::ranges::any_of(wheel.overrides, labels);
}

class TargetMaker {
 public:
  TargetMaker(Expansion& expansion, Evaluator& evaluator) : expansion_(expansion), evaluator_(evaluator) {}

  void add(const config::WheelEntry& wheel) {
    recipes_.clear();
    pinned_templates_ = templated_pins(wheel);
    if (wheel.recipe.is_companion()) {
      companions_.insert(wheel.recipe.name);
      add_target(wheel, wheel.recipe.name, {}, {});
    } else if (wheel.recipe.kind == model::WheelKind::core) {
      add_cores(wheel);
    } else {
      add_extensions(wheel);
    }
  }

 private:
  void add_cores(const config::WheelEntry& wheel) {
    Strings& core_of = cores_[wheel.recipe.name];
    core_of.resize(expansion_.tuples.size());
    Strings order;
    std::map<std::string, Members> groups;
    model::Variables labels;
    const bool has_labels = may_have_labels(wheel);
    for (std::uint32_t i = 0; i < expansion_.tuples.size(); ++i) {
      const Tuple& tuple = expansion_.tuples[i].values;
      if (expansion_.tuples[i].cuda().empty() || !evaluator_.holds(wheel.when, tuple)) continue;
      core_of[i] = model::core_id(wheel.recipe.name, tuple);
      // Tuples with different labels have different cores.
      if (const std::string label = has_labels ? label_for(wheel, expansion_.tuples[i]) : "";
          !label.empty()) {
        core_of[i] += "-" + (packaging::is_variant_label(label) ? label : "invalid");
        labels[core_of[i]] = label;
      }
      if (!groups.contains(core_of[i])) order.push_back(core_of[i]);
      groups[core_of[i]].push_back(i);
    }
    for (const std::string& id : order) {
      add_target(wheel, id, core_values(expansion_, wheel.recipe, groups[id], evaluator_), groups[id]);
      if (has_labels) keep_label(labels[id], expansion_.wheels.back());
    }
  }

  std::string label_for(const config::WheelEntry& wheel, Target tuple) {
    tuple.recipe = recipe_for(wheel, tuple);
    return model::variant_label(expansion_.file->project, tuple);
  }

  /// The override that gave a core's tuples their label may not match the core, which has all their GPUs.
  /// A placeholder that a core lacks stays, for `validate` to report.
  void keep_label(const std::string& label, Target& core) const {
    const std::string own = model::variant_label(expansion_.file->project, core);
    if (own == label || contains(own, "<")) return;
    auto recipe = std::make_shared<model::Recipe>(*core.recipe);
    recipe->variant = {label, recipe->place_of("variant")};
    core.recipe = recipe;
  }

  void add_extensions(const config::WheelEntry& wheel) {
    Members members;
    for (std::uint32_t i = 0; i < expansion_.tuples.size(); ++i) {
      if (evaluator_.holds(wheel.when, expansion_.tuples[i].values)) members.push_back(i);
    }
    if ((extension_rows_ += members.size()) > config::limits::rows) {
      evaluator_.findings.refuse(*wheel.node, "limit", "this wheel expands past the limit of 1,000,000 rows",
                                 "shorten the axes, or split the file");
    }
    if (may_be_shared(wheel)) return add_shared_extensions(wheel, members);
    for (const std::uint32_t i : members) {
      add_target(wheel, wheel.recipe.name + "-" + expansion_.tuples[i].id, expansion_.tuples[i].values, {i});
    }
  }

  void add_shared_extensions(const config::WheelEntry& wheel, const Members& members) {
    std::vector<std::pair<Members, std::vector<Target>>> groups;
    std::unordered_map<std::string, std::size_t> positions;
    for (const std::uint32_t i : members) {
      const Target& tuple = expansion_.tuples[i];
      Target row = make_target(wheel, wheel.recipe.name + "-" + tuple.id, tuple.values, {i});
      const auto [position, is_new] = positions.emplace(sharing_group(evaluator_, row), groups.size());
      if (is_new) groups.emplace_back();
      groups[position->second].first.push_back(i);
      groups[position->second].second.push_back(std::move(row));
    }
    for (auto& [group, served] : groups) {
      Target lowest = lowest_tuple(evaluator_, served);
      add_target(wheel, wheel.recipe.name + "-" + lowest.id, std::move(lowest.values), std::move(group));
      if (model::shared_values(served.front()).empty()) continue;
      for (const Target& tuple : served) {
        for (const std::string& labels : tuple.test_runners)
          add_test_runner(labels, expansion_.wheels.back());
      }
      expansion_.wheels.back().served = std::move(served);
      check_shared_overrides(evaluator_, wheel, expansion_.wheels.back());
    }
  }

  /// Rows share one recipe if the same overrides match them, and replace the same pins.
  std::shared_ptr<const model::Recipe> recipe_for(const config::WheelEntry& wheel, const Target& row) {
    const model::Lookup names = model::lookup_in(expansion_.file->project, row);
    std::vector<const config::Override*> matching;
    for (const config::Override& change : wheel.overrides) {
      if (evaluator_.holds(change.when, row.values)) matching.push_back(&change);
    }
    Strings packages;
    for (const model::Template& pin : matching.empty() ? model::Templates() : pinned_templates_)
      packages.push_back(model::pinned_package(pin, names));
    std::shared_ptr<const model::Recipe>& known = recipes_[{matching, packages}];
    if (known) return known;
    auto recipe = std::make_shared<model::Recipe>(wheel.recipe);
    for (const config::Override* change : matching) {
      for (const model::RecipeKey* key : change->keys) merge_setting(*key, change->settings, *recipe, names);
    }
    return known = recipe;
  }

  Target make_target(const config::WheelEntry& wheel, std::string id, Tuple values, const Members& members) {
    Target target{.id = std::move(id), .values = std::move(values)};
    target.cxx11_abi = expansion_.file->table.cxx11_abi(target.values);
    target.recipe = recipe_for(wheel, target);
    for (const std::string& name : wheel.recipe.needs) {
      if (companions_.contains(name)) target.needs.push_back(name);
      const auto cores = cores_.find(name);
      if (cores == cores_.end()) continue;
      const auto served =
          std::ranges::find_if(members, [&](std::uint32_t i) { return !cores->second[i].empty(); });
      if (served != members.end()) target.needs.push_back(cores->second[*served]);
    }
    target.runner = runner_for(evaluator_, target);
    choose_test_runners(evaluator_, target);
    return target;
  }

  void add_target(const config::WheelEntry& wheel, std::string id, Tuple values, Members members) {
    Target target = make_target(wheel, std::move(id), std::move(values), members);
    if (!ids_.insert(target.id).second) {
      evaluator_.findings.error(*wheel.node, "duplicate-id",
                                fmt::format("two wheels have the id {}", target.id), "rename one");
    }
    expansion_.wheels.push_back(std::move(target));
    expansion_.wheel_tuples.push_back(std::move(members));
  }

  Expansion& expansion_;
  Evaluator& evaluator_;
  std::map<std::string, Strings> cores_;  // by wheel: the id of each tuple's core, or ""
  std::set<std::string> companions_;
  std::size_t extension_rows_ = 0;
  std::unordered_set<std::string> ids_;
  std::map<std::pair<std::vector<const config::Override*>, Strings>, std::shared_ptr<const model::Recipe>>
      recipes_;
  model::Templates pinned_templates_;  // of the current wheel: requirements whose package depends on the row
};

}  // namespace

void make_targets(Expansion& expansion, Evaluator& evaluator) {
  const config::ReleaseFile& file = *expansion.file;
  if (!file.has_wheels()) {
    for (Target& tuple : expansion.tuples) {
      // Only a template can show the ABI, and most files need not wait for the table to be read.
      if (!file.row.empty() || !file.runners.empty()) tuple.cxx11_abi = file.table.cxx11_abi(tuple.values);
      tuple.runner = runner_for(evaluator, tuple);
    }
    return;
  }
  TargetMaker maker(expansion, evaluator);
  for (const config::WheelEntry& wheel : file.wheels) maker.add(wheel);
}

std::vector<std::uint32_t> Expansion::tuples_of(std::size_t target) const {
  return file->has_wheels() ? wheel_tuples[target] : Members{static_cast<std::uint32_t>(target)};
}

}  // namespace tebuild::matrix
