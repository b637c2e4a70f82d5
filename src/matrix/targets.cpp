#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/versions.hpp"

namespace tebuild::matrix {
namespace {

using model::Target;
using model::Tuple;
using Members = std::vector<std::uint32_t>;

std::string runner_for(Spec& spec, const Target& target) {
  Strings labels;
  for (const auto& [key, value] : target.values.entries()) {
    if (model::root_key(key) == "runner" && !value.empty()) labels.push_back(value);
  }
  if (!labels.empty()) return join(labels, ",");
  const std::string* wheel = target.recipe ? &target.recipe->name : nullptr;
  if (const Case* chosen = first_match(spec.runners, target.values, wheel)) {
    const auto placeholders = [&](std::string_view name) {
      return model::placeholder(spec.project, target, name);
    };
    std::string text = evaluate(spec, *chosen, target.values, placeholders, true).value_or("");
    if (!text.empty()) return text;
  }
  return target.values.get("arch") == "aarch64" ? "ubuntu-24.04-arm" : "ubuntu-24.04";
}

/// The lowest of the tuples' CUDAs that knows all of `sm`; if none does, the highest, for `validate` to
/// refuse.
std::string core_cuda(const Compatibility& table, const std::set<std::string>& cudas, const std::string& sm) {
  Strings rising(cudas.begin(), cudas.end());
  std::stable_sort(rising.begin(), rising.end(), model::version_less);
  const auto found = std::find_if(rising.begin(), rising.end() - 1, [&](const std::string& cuda) {
    return table.lacking_targets(cuda, sm).empty();
  });
  return *found;
}

/// A core keeps the keys on which all of its tuples agree, but for `python` and `torch`.
Tuple core_values(const Expansion& expansion, const Members& members) {
  Tuple values = expansion.tuples[members.front()].values;
  values.erase("python");
  values.erase("torch");
  std::set<std::string> cudas;
  std::set<std::string> sm;
  for (const std::uint32_t member : members) {
    const Tuple& tuple = expansion.tuples[member].values;
    cudas.insert(tuple.get("cuda"));
    for (std::string& target : model::sm_targets(tuple.get("sm"))) sm.insert(std::move(target));
    std::set<std::string> disputed;
    for (const auto& [key, value] : values.entries()) {
      const std::string* theirs = tuple.find(key);
      if (key != "cuda" && key != "sm" && (theirs == nullptr || *theirs != value))
        disputed.emplace(model::root_key(key));
    }
    for (const std::string& key : disputed) values.erase(key);
  }
  if (!sm.empty()) values.set("sm", model::sm_set({sm.begin(), sm.end()}));
  values.set("cuda", core_cuda(expansion.spec->table, cudas, values.get("sm")));
  derive_for_core(*expansion.spec, values);
  return values;
}

class TargetMaker {
 public:
  explicit TargetMaker(Expansion& expansion) : expansion_(expansion), spec_(*expansion.spec) {}

  void add(const WheelSpec& wheel) {
    recipes_.clear();
    if (Spec::is_companion(wheel.recipe)) {
      companions_.insert(wheel.recipe.name);
      add_target(wheel, wheel.recipe.name, {}, {});
    } else if (wheel.recipe.kind == model::WheelKind::core) {
      add_cores(wheel);
    } else {
      add_extensions(wheel);
    }
  }

 private:
  void add_cores(const WheelSpec& wheel) {
    Strings& core_of = cores_[wheel.recipe.name];
    core_of.resize(expansion_.tuples.size());
    Strings order;
    std::map<std::string, Members> groups;
    for (std::uint32_t i = 0; i < expansion_.tuples.size(); ++i) {
      const Tuple& tuple = expansion_.tuples[i].values;
      if (!tuple.has("cuda") || tuple.get("cuda") == "cpu" || !matches(wheel.when, tuple)) continue;
      core_of[i] = model::core_id(wheel.recipe.name, tuple);
      if (!groups.contains(core_of[i])) order.push_back(core_of[i]);
      groups[core_of[i]].push_back(i);
    }
    for (const std::string& id : order)
      add_target(wheel, id, core_values(expansion_, groups[id]), groups[id]);
  }

  void add_extensions(const WheelSpec& wheel) {
    Members members;
    for (std::uint32_t i = 0; i < expansion_.tuples.size(); ++i) {
      if (matches(wheel.when, expansion_.tuples[i].values)) members.push_back(i);
    }
    if ((extension_rows_ += members.size()) > limits::rows) {
      spec_.document.refuse(*wheel.node, "limit", "this wheel expands past the limit of 1,000,000 rows",
                            "shorten the axes, or split the file");
    }
    for (const std::uint32_t i : members) {
      add_target(wheel, wheel.recipe.name + "-" + expansion_.tuples[i].id, expansion_.tuples[i].values, {i});
    }
  }

  /// Rows that the same overrides match share one recipe.
  std::shared_ptr<const model::Recipe> recipe_for(const WheelSpec& wheel, const Tuple& values) {
    std::vector<const Override*> matching;
    for (const Override& change : wheel.overrides) {
      if (matches(change.when, values)) matching.push_back(&change);
    }
    std::shared_ptr<const model::Recipe>& known = recipes_[matching];
    if (known) return known;
    auto recipe = std::make_shared<model::Recipe>(wheel.recipe);
    for (const Override* change : matching) apply_settings(spec_.reader, change->settings, *recipe);
    return known = recipe;
  }

  void add_target(const WheelSpec& wheel, std::string id, Tuple values, Members members) {
    Target target{std::move(id), recipe_for(wheel, values), std::move(values)};
    if (!ids_.insert(target.id).second) {
      spec_.document.error(*wheel.node, "duplicate-id", fmt::format("two wheels have the id {}", target.id),
                           "rename one");
    }
    for (const std::string& name : wheel.recipe.needs) {
      if (companions_.contains(name)) target.needs.push_back(name);
      const auto cores = cores_.find(name);
      if (cores == cores_.end()) continue;
      const auto served = std::find_if(members.begin(), members.end(),
                                       [&](std::uint32_t i) { return !cores->second[i].empty(); });
      if (served != members.end()) target.needs.push_back(cores->second[*served]);
    }
    target.runner = runner_for(spec_, target);
    target.torch_has_old_abi = !target.values.has("cxx11_abi") && spec_.table.has_old_abi(target.values);
    expansion_.wheels.push_back(std::move(target));
    expansion_.wheel_tuples.push_back(std::move(members));
  }

  Expansion& expansion_;
  Spec& spec_;
  std::map<std::string, Strings> cores_;  // by wheel: the id of each tuple's core, or ""
  std::set<std::string> companions_;
  std::size_t extension_rows_ = 0;
  std::unordered_set<std::string> ids_;
  std::map<std::vector<const Override*>, std::shared_ptr<const model::Recipe>> recipes_;
};

}  // namespace

void make_targets(Expansion& expansion) {
  Spec& spec = *expansion.spec;
  if (!spec.has_wheels()) {
    for (Target& tuple : expansion.tuples) {
      tuple.torch_has_old_abi = !spec.row.empty() && spec.table.has_old_abi(tuple.values);
      tuple.runner = runner_for(spec, tuple);
    }
    return;
  }

  TargetMaker maker(expansion);
  for (const WheelSpec& wheel : spec.wheels) maker.add(wheel);
}

std::vector<std::uint32_t> Expansion::tuples_of(std::size_t target) const {
  return spec->has_wheels() ? wheel_tuples[target] : Members{static_cast<std::uint32_t>(target)};
}

}  // namespace tebuild::matrix
