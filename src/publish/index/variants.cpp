#include "tebuild/publish/index/variants.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/index/catalog.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::publish {
namespace {

using model::WheelKind;

void extend(Variant& variant, const std::string& name, const std::string& title) {
  if (!variant.name.empty()) variant.name += "-";
  for (const char c : name)
    variant.name += std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' ? c : '_';
  variant.title += (variant.title.empty() ? "" : ", ") + title;
}

std::string plain_title() { return "Without " + model::default_framework().name + " or CUDA"; }

Variant plain_variant(const model::Project& project, const model::Target& target) {
  model::Variables values = model::placeholders(project, target);
  Variant variant;
  if (values.contains("ngc")) extend(variant, "ngc" + values["ngc"], "NGC " + values["ngc"]);
  const std::string& framework = target.framework().name;
  const std::string& version = target.framework_version();
  if (!version.empty()) extend(variant, framework + version, framework + " " + version);
  if (values["cuda"] == "cpu") {
    extend(variant, "cpu", "CPU");
  } else if (target.recipe->kind == WheelKind::core && values.contains("cuda_major")) {
    extend(variant, "cu" + values["cuda_major"], "CUDA " + values["cuda_major"]);
  } else if (values.contains("cuda_tag")) {
    extend(variant, values["cuda_tag"], "CUDA " + values["cuda_minor"]);
  }
  // Released folder names mention the ABI only where the row itself states it.
  if (target.values.has("cxx11_abi") && target.cxx11_abi == false)
    extend(variant, "cxx11abiFALSE", "pre-C++11 ABI");
  if (variant.name.empty()) extend(variant, "any", plain_title());
  return variant;
}

/// The keys, such as `sm`, by which wheels of one plain variant and one file name differ.
std::map<std::string, std::set<std::string>> telling_keys(const model::Project& project,
                                                          const std::vector<const BuiltWheel*>& leaders) {
  std::map<std::string, std::set<std::string>> keys;
  std::map<std::pair<std::string, std::string>, const BuiltWheel*> first;
  for (const BuiltWheel* built : leaders) {
    for (const model::Target& served : built->target.tuples()) {
      const std::string name = plain_variant(project, served).name;
      const model::Tuple& own = built->target.values;
      const model::Tuple& other =
          first.try_emplace({name, built->manifest.file}, built).first->second->target.values;
      for (const model::Tuple* tuple : {&own, &other}) {
        for (const auto& [key, value] : tuple->entries()) {
          if (own.get(key) != other.get(key)) keys[name].insert(key);
        }
      }
    }
  }
  return keys;
}

/// The wheels that users ask for: the extensions, and each core that none of those needs.
std::vector<const BuiltWheel*> leaders_among(const std::vector<BuiltWheel>& all) {
  std::set<std::string> needed;
  for (const BuiltWheel& built : all) {
    if (!built.target.is_companion()) needed.insert(built.target.needs.begin(), built.target.needs.end());
  }
  std::vector<const BuiltWheel*> leaders;
  for (const BuiltWheel& built : all) {
    if (!built.target.is_companion() && !built.is_external && !needed.contains(built.target.id))
      leaders.push_back(&built);
  }
  return leaders;
}

void add_with_needs(Variant& variant, const BuiltWheel& wheel, const std::vector<BuiltWheel>& all) {
  if (wheel.target.recipe->kind == WheelKind::sdist || std::ranges::count(variant.wheels, &wheel) > 0) return;
  variant.wheels.push_back(&wheel);
  for (const BuiltWheel& other : all) {
    if (contains(wheel.target.needs, other.target.id)) add_with_needs(variant, other, all);
  }
}

/// `otherwise` is for a row that does not have the template's keys, such as a core without torch.
std::string site_name(const model::Project& project, const model::Target& target,
                      const model::Template& pattern, const std::string& otherwise) {
  const std::optional<std::string> expanded = pattern.try_expand(model::lookup_in(project, target));
  if (pattern.empty() || !expanded) return otherwise;
  const std::string& name = *expanded;
  if (is_site_name(name)) return name;
  throw Error(
      fmt::format("\"{}\" cannot be a name in the index", printable(name)),
      "keep `index.folder` and `index.page` to letters, digits and . _ - + /, and avoid `files` and `index`");
}

void add_to(std::vector<Variant>& variants, const Variant& own, const BuiltWheel& leader,
            const model::Target& tuple, const std::vector<BuiltWheel>& all) {
  auto found = std::ranges::find(variants, own.name, &Variant::name);
  if (found == variants.end()) found = variants.insert(variants.end(), own);
  if (found->title != own.title) found->title = own.name;
  if (found->page != own.page) found->page = own.name;
  found->tuples[&leader].push_back(&tuple);
  add_with_needs(*found, leader, all);
}

/// Whether an installer can tell which versions of its framework it is for.
bool pins_framework(const BuiltWheel& built) {
  if (built.target.shares_framework()) return true;
  const auto is_upper_bound = [](const packaging::Specifier& each) {
    return each.op != "!=" && !each.op.starts_with('>');
  };
  return std::ranges::any_of(wheel::read_metadata(built.file).requires_dist, [&](const std::string& text) {
    const auto requirement = packaging::parse_requirement(text);
    return requirement && requirement->name == built.target.framework().name &&
           !requirement->marker.mentions("extra") &&
           std::ranges::any_of(requirement->specifiers, is_upper_bound);
  });
}

/// A file name that two of them have, or "".
std::string shared_name(const std::vector<const BuiltWheel*>& wheels) {
  std::set<std::string> names;
  for (const BuiltWheel* built : wheels) {
    if (!names.insert(built->manifest.file).second) return built->manifest.file;
  }
  return {};
}

/// An installer can choose among wheels that pin their torch, so one index serves a whole CUDA.
void add_cuda_variants(const model::Project& project, const std::vector<const BuiltWheel*>& leaders,
                       const std::vector<BuiltWheel>& all, std::vector<Variant>& variants) {
  std::map<std::string, std::vector<const BuiltWheel*>> by_cuda;
  for (const BuiltWheel* leader : leaders) {
    const model::Target& target = leader->target;
    const auto tag = model::placeholder(project, target, "cuda_tag");
    if (tag && !target.framework_version().empty() && !target.values.has("image") &&
        target.cxx11_abi != false)
      by_cuda[*tag].push_back(leader);
  }
  for (const auto& [tag, wheels] : by_cuda) {
    if (!shared_name(wheels).empty() ||
        !std::ranges::all_of(wheels, [](auto* each) { return pins_framework(*each); }))
      continue;
    const std::string title = fmt::format("{}, any {}", tag, wheels[0]->target.framework().name);
    for (const BuiltWheel* leader : wheels) {
      for (const model::Target& tuple : leader->target.tuples())
        add_to(variants, {tag, title, tag}, *leader, tuple, all);
    }
  }
}

void check_choosable(const Variant& variant) {
  if (const std::string name = shared_name(variant.wheels); !name.empty()) {
    throw Error(fmt::format("the index {} would have two wheels named {}", variant.name, name),
                "put what tells them apart in `index.folder`, or in the wheel's `local_version`");
  }
  std::set<std::string> versions;
  for (const auto& [built, tuples] : variant.tuples) {
    for (const model::Target* tuple : tuples) versions.insert(tuple->framework_version());
  }
  versions.erase("");
  for (const BuiltWheel* built : variant.wheels) {
    if (versions.size() < 2 || built->target.framework_version().empty() || pins_framework(*built)) continue;
    log::warning("the index {} is for several versions of {}, but {} pins none; set `pin_torch: true`",
                 variant.name, built->target.framework().name, built->manifest.file);
    return;
  }
}

/// A wheel from another tool has no row. It stands beside the wheels of its package and local version.
void add_external(const BuiltWheel& external, std::vector<Variant>& variants) {
  const auto identity = [](const BuiltWheel* built) {
    const packaging::WheelName name = packaging::parse_wheel_name(built->manifest.file);
    return std::pair(packaging::normalize_name(name.name), name.version);
  };
  const auto has_its_like = [&](const Variant& variant) {
    return std::ranges::any_of(variant.wheels,
                               [&](auto* each) { return identity(each) == identity(&external); });
  };
  const bool has_a_place = std::ranges::any_of(variants, has_its_like);
  for (Variant& variant : variants) {
    if (!has_a_place || has_its_like(variant)) variant.wheels.push_back(&external);
  }
}

}  // namespace

std::vector<Variant> variants_of(const matrix::ReleaseMatrix& release, const std::vector<BuiltWheel>& all) {
  const config::IndexSection& section = release.expansion->file->index;
  const std::vector<const BuiltWheel*> leaders = leaders_among(all);
  auto keys = telling_keys(release.project, leaders);
  std::vector<Variant> variants;
  for (const BuiltWheel* leader : leaders) {
    for (const model::Target& tuple : leader->target.tuples()) {
      Variant own = plain_variant(release.project, tuple);
      for (const std::string& key : keys[own.name]) {
        const std::string& value = leader->target.values.get(key);
        if (!value.empty()) extend(own, key + value, key + " " + value);
      }
      own.name = site_name(release.project, tuple, section.folder, own.name);
      own.page = site_name(release.project, tuple, section.page, own.name);
      add_to(variants, own, *leader, tuple, all);
    }
  }
  if (section.folder.empty()) add_cuda_variants(release.project, leaders, all, variants);
  if (variants.empty()) variants.push_back({"any", plain_title(), "any"});
  for (const BuiltWheel& built : all) {
    if (built.is_external) add_external(built, variants);
    if (built.target.recipe->kind != WheelKind::pure) continue;
    for (Variant& variant : variants) {
      if (std::ranges::count(variant.wheels, &built) == 0) variant.wheels.push_back(&built);
    }
  }
  std::ranges::for_each(variants, check_choosable);
  return variants;
}

}  // namespace tebuild::publish
