#include "tebuild/publish/index/folders.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::publish {
namespace {

using model::WheelKind;
using WheelList = std::vector<const BuiltWheel*>;
/// By the name of a plain folder: the keys, such as `sm`, in which its rival wheels differ.
using TellingKeys = std::map<std::string, std::set<std::string>>;

packaging::WheelName file_name_of(const BuiltWheel& built) {
  return packaging::parse_wheel_name(built.manifest.file);
}

void extend(IndexFolder& folder, const std::string& name, const std::string& title) {
  if (!folder.name.empty()) folder.name += "-";
  for (const char c : name)
    folder.name += std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' ? c : '_';
  folder.title += (folder.title.empty() ? "" : ", ") + title;
}

std::string plain_title() { return "Without " + model::default_framework().name + " or CUDA"; }

IndexFolder plain_folder(const model::Project& project, const model::Target& target) {
  model::Variables values = model::placeholders(project, target);
  IndexFolder folder;
  if (values.contains("ngc")) extend(folder, "ngc" + values["ngc"], "NGC " + values["ngc"]);
  const std::string& framework = target.framework().name;
  // One folder takes every night's torch, so that its address lasts.
  const std::string version =
      model::follows_nightly(target) ? model::newest_nightly : target.framework_version();
  if (!version.empty()) extend(folder, framework + version, framework + " " + version);
  if (values["cuda"] == "cpu") {
    extend(folder, "cpu", "CPU");
  } else if (target.recipe->kind == WheelKind::core && values.contains("cuda_major")) {
    extend(folder, "cu" + values["cuda_major"], "CUDA " + values["cuda_major"]);
  } else if (values.contains("cuda_tag")) {
    extend(folder, values["cuda_tag"], "CUDA " + values["cuda_minor"]);
  }
  // Released folder names mention the ABI only where the row itself states it.
  if (target.values.has("cxx11_abi") && target.cxx11_abi == false)
    extend(folder, "cxx11abiFALSE", "pre-C++11 ABI");
  if (folder.name.empty()) extend(folder, "any", plain_title());
  return folder;
}

void extend_by_keys(IndexFolder& folder, const std::set<std::string>& keys, const model::Target& target) {
  for (const std::string& key : keys) {
    if (const std::string& value = target.values.get(key); !value.empty())
      extend(folder, key + value, key + " " + value);
  }
}

void note_differences(const model::Tuple& one, const model::Tuple& other, std::set<std::string>& keys) {
  for (const model::Tuple* tuple : {&one, &other}) {
    for (const auto& [key, value] : tuple->entries()) {
      if (one.get(key) != other.get(key)) keys.insert(key);
    }
  }
}

TellingKeys keys_of_namesakes(const model::Project& project, const WheelList& leaders) {
  TellingKeys keys;
  std::map<Strings, const BuiltWheel*> first;
  for (const BuiltWheel* built : leaders) {
    for (const model::Target& served : built->target.tuples()) {
      const std::string name = plain_folder(project, served).name;
      const BuiltWheel& other = *first.try_emplace({name, built->manifest.file}, built).first->second;
      note_differences(built->target.values, other.target.values, keys[name]);
    }
  }
  return keys;
}

/// Rows are rivals if one Python takes either, whatever their local versions. Every row of the file counts,
/// so that a folder's name does not depend on the selection. An installer tells variants apart by itself.
void add_keys_of_rivals(const matrix::ReleaseMatrix& release, TellingKeys& keys) {
  std::map<Strings, const model::Target*> first;
  for (const model::Target& row : release.universe) {
    if (row.is_companion() || row.recipe->publish_to.empty() || !row.recipe->prebuilt.empty()) continue;
    const std::string package = row.recipe->package.empty()
                                    ? row.recipe->name
                                    : model::expand_loosely(row.recipe->package, release.project, row);
    for (const model::Target& tuple : row.tuples()) {
      const std::string name = plain_folder(release.project, tuple).name;
      const Strings machine = {name, package, tuple.values.get("python"), tuple.values.get("arch"),
                               model::variant_label(release.project, row)};
      note_differences(tuple.values, first.try_emplace(machine, &tuple).first->second->values, keys[name]);
    }
  }
}

/// Whether they are variants of one core, or its plain wheel.
bool are_siblings(const BuiltWheel& one, const BuiltWheel& other) {
  if (!one.target.is_core() || !other.target.is_core()) return false;
  const auto place = [](const BuiltWheel& built) {
    const packaging::WheelName name = file_name_of(built);
    return Strings{packaging::normalize_name(name.name), name.version, built.target.values.get("arch"),
                   packaging::major_version(built.target.cuda())};
  };
  return place(one) == place(other) && file_name_of(one).label != file_name_of(other).label;
}

void add_with_needs(WheelList& wheels, const BuiltWheel& wheel, const std::vector<BuiltWheel>& all) {
  if (wheel.target.recipe->kind == WheelKind::sdist || std::ranges::count(wheels, &wheel) > 0) return;
  wheels.push_back(&wheel);
  for (const BuiltWheel& other : all) {
    if (contains(wheel.target.needs, other.target.id) || are_siblings(wheel, other))
      add_with_needs(wheels, other, all);
  }
}

/// The wheels that users ask for: the extensions, and each core that none of those needs.
WheelList leaders_among(const std::vector<BuiltWheel>& all) {
  WheelList needed;
  for (const BuiltWheel& built : all) {
    for (const BuiltWheel& other : all) {
      if (!built.target.is_companion() && contains(built.target.needs, other.target.id))
        add_with_needs(needed, other, all);
    }
  }
  WheelList leaders;
  for (const BuiltWheel& built : all) {
    if (!built.target.is_companion() && !built.is_external && std::ranges::count(needed, &built) == 0)
      leaders.push_back(&built);
  }
  return leaders;
}

/// What is installed with a wheel: all that it needs, and the pure wheels.
Strings pins_beside(const BuiltWheel& leader, const std::vector<BuiltWheel>& all) {
  WheelList wheels;
  add_with_needs(wheels, leader, all);
  for (const BuiltWheel& built : all) {
    if (built.target.recipe->kind == WheelKind::pure) add_with_needs(wheels, built, all);
  }
  Strings pins;
  for (const BuiltWheel* built : wheels) {
    const packaging::WheelName name = file_name_of(*built);
    const std::string pin = packaging::normalize_name(name.name, '-') + "==" + name.version;
    if (!contains(pins, pin)) pins.push_back(pin);
  }
  pins.erase(pins.begin());
  return pins;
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

/// Whether the wheel for a later version of its framework will have another file name.
bool names_framework(const BuiltWheel& built) {
  const auto undotted = [](const std::string& text) { return replace_all(text, ".", ""); };
  const std::string series = undotted(packaging::minor_version(built.target.framework_version()));
  const std::string local = "+" + undotted(packaging::local_version(file_name_of(built).version));
  // The 28 of cu128 is not torch 2.8.
  for (std::size_t at = local.find(series, 1); at != std::string::npos; at = local.find(series, at + 1)) {
    if (!packaging::is_number(local.substr(at - 1, 1))) return true;
  }
  return built.target.shares_framework();
}

/// A file name that two of them have, or "".
std::string shared_name(const WheelList& wheels) {
  std::set<std::string> names;
  for (const BuiltWheel* built : wheels) {
    if (!names.insert(built->manifest.file).second) return built->manifest.file;
  }
  return {};
}

void check_choosable(const IndexFolder& folder) {
  if (const std::string name = shared_name(folder.wheels); !name.empty()) {
    throw Error(fmt::format("the index {} would have two wheels named {}", folder.name, name),
                "put what tells them apart in `index.folder`, or in the wheel's `local_version`");
  }
  std::set<std::string> versions;
  for (const auto& [built, tuples] : folder.tuples) {
    for (const model::Target* tuple : tuples) versions.insert(tuple->framework_version());
  }
  versions.erase("");
  for (const BuiltWheel* built : folder.wheels) {
    if (versions.size() < 2 || built->target.framework_version().empty() || pins_framework(*built)) continue;
    log::warning("the index {} is for several versions of {}, but {} pins none; set `pin_torch: true`",
                 folder.name, built->target.framework().name, built->manifest.file);
    return;
  }
}

/// A wheel from another tool has no row. It stands beside the wheels of its package and local version.
void add_external(const BuiltWheel& external, std::vector<IndexFolder>& folders) {
  const auto identity = [](const BuiltWheel* built) {
    const packaging::WheelName name = file_name_of(*built);
    return std::pair(packaging::normalize_name(name.name), name.version);
  };
  const auto has_its_like = [&](const IndexFolder& folder) {
    return std::ranges::any_of(folder.wheels,
                               [&](auto* each) { return identity(each) == identity(&external); });
  };
  const bool has_a_place = std::ranges::any_of(folders, has_its_like);
  for (IndexFolder& folder : folders) {
    if (!has_a_place || has_its_like(folder)) folder.wheels.push_back(&external);
  }
}

/// Sorts the wheels that users ask for into folders.
class FolderMaker {
 public:
  FolderMaker(const matrix::ReleaseMatrix& release, const std::vector<BuiltWheel>& all)
      : release_(release),
        section_(release.expansion->file->index),
        all_(all),
        leaders_(leaders_among(all)),
        keys_(keys_of_namesakes(release.project, leaders_)) {}

  std::vector<IndexFolder> offered() && {
    add_keys_of_rivals(release_, keys_);
    add_own_folders(/*with_choices=*/true);
    if (section_.folder.empty()) {
      add_folders_for_any_framework(names_framework);
      add_folder_for_any_cuda();
    }
    if (folders_.empty()) add_folder_for_pure_wheels();
    return std::move(*this).finish();
  }

  /// The folders as they are named where only a clash of file names tells rows apart.
  std::vector<IndexFolder> by_file_names_alone() && {
    tells_apart_in_shared_ = false;
    add_own_folders(/*with_choices=*/false);
    if (section_.folder.empty()) add_folders_for_any_framework([](const BuiltWheel&) { return true; });
    return std::move(*this).finish();
  }

 private:
  IndexFolder& add_to(const IndexFolder& own, const BuiltWheel& leader, const model::Target& tuple) {
    auto found = std::ranges::find(folders_, own.name, &IndexFolder::name);
    if (found == folders_.end()) found = folders_.insert(folders_.end(), own);
    if (found->title != own.title) found->title = own.name;
    if (found->page != own.page) found->page = own.name;
    found->tuples[&leader].push_back(&tuple);
    add_with_needs(found->wheels, leader, all_);
    return *found;
  }

  void add_choice(IndexFolder& folder, const BuiltWheel& leader, const model::Target& tuple,
                  Choice choice) const {
    std::vector<Choice>& choices = folder.choices[&leader];
    auto found = std::ranges::find(choices, choice.name, &Choice::name);
    if (found == choices.end()) {
      choice.needs = pins_beside(leader, all_);
      found = choices.insert(choices.end(), std::move(choice));
    }
    if (const std::string& python = tuple.values.get("python"); !contains(found->pythons, python))
      found->pythons.push_back(python);
  }

  void add_own_folders(bool with_choices) {
    for (const BuiltWheel* leader : leaders_) {
      for (const model::Target& tuple : leader->target.tuples()) {
        IndexFolder own = plain_folder(release_.project, tuple);
        extend_by_keys(own, keys_[own.name], leader->target);
        Choice choice = choice_of(release_, tuple, leader->manifest);
        choice.name = own.name;
        choice.title = own.title;
        own.name = site_name(release_.project, tuple, section_.folder, own.name);
        own.page = site_name(release_.project, tuple, section_.page, own.name);
        IndexFolder& folder = add_to(own, *leader, tuple);
        if (with_choices) add_choice(folder, *leader, tuple, std::move(choice));
      }
    }
  }

  /// An installer can choose among wheels that pin their torch, so one index serves a whole CUDA.
  void add_folders_for_any_framework(bool (*has_own_name)(const BuiltWheel&)) {
    std::map<std::string, IndexFolder> by_name;
    for (const BuiltWheel* leader : leaders_) {
      const model::Target& target = leader->target;
      const auto tag = model::placeholder(release_.project, target, "cuda_tag");
      if (!tag || target.framework_version().empty() || target.values.has("image") ||
          target.cxx11_abi == false)
        continue;
      IndexFolder own{*tag, fmt::format("{}, any {}", *tag, target.framework().name)};
      if (tells_apart_in_shared_)
        extend_by_keys(own, keys_[plain_folder(release_.project, target).name], target);
      by_name.try_emplace(own.name, own).first->second.wheels.push_back(leader);
    }
    for (const auto& [name, gathered] : by_name) {
      const auto can_be_chosen = [&](const BuiltWheel* built) {
        return has_own_name(*built) && pins_framework(*built);
      };
      if (!shared_name(gathered.wheels).empty() || !std::ranges::all_of(gathered.wheels, can_be_chosen))
        continue;
      for (const BuiltWheel* leader : gathered.wheels) {
        for (const model::Target& tuple : leader->target.tuples())
          add_to({name, gathered.title, name}, *leader, tuple);
      }
    }
  }

  /// Without a framework to match, an installer can choose the CUDA of a variant by the driver. It reads the
  /// requirements of only one of them, so those must agree.
  void add_folder_for_any_cuda() {
    const auto is_free_variant = [&](const model::Target& row) {
      return !model::variant_label(release_.project, row).empty() && row.framework_version().empty() &&
             !row.values.has("image");
    };
    std::set<std::string> cudas;
    for (const model::Target& row : release_.universe) {
      if (is_free_variant(row)) cudas.insert(packaging::minor_version(row.values.get("cuda")));
    }
    WheelList variants = leaders_;
    std::erase_if(variants, [&](const BuiltWheel* built) { return !is_free_variant(built->target); });
    if (cudas.size() < 2 || !shared_name(variants).empty()) return;
    std::set<std::vector<Strings>> kinds;
    for (const BuiltWheel* built : variants) {
      Strings requirements = wheel::read_metadata(built->file).requires_dist;
      std::ranges::sort(requirements);
      const packaging::WheelName name = file_name_of(*built);
      kinds.insert({{name.name, name.version}, pins_beside(*built, all_), requirements});
    }
    if (kinds.size() != 1) return;
    for (const BuiltWheel* leader : variants) {
      for (const model::Target& tuple : leader->target.tuples()) {
        const Choice any{.name = "cuda", .title = "Any CUDA, chosen by the driver"};
        add_choice(add_to({any.name, any.title, any.name}, *leader, tuple), *leader, tuple, any);
      }
    }
  }

  void add_folder_for_pure_wheels() {
    IndexFolder& folder = folders_.emplace_back(IndexFolder{"any", plain_title(), "any"});
    for (const BuiltWheel& built : all_) {
      if (built.target.recipe->kind == WheelKind::pure)
        add_choice(folder, built, built.target, {folder.name, folder.title});
    }
  }

  std::vector<IndexFolder> finish() && {
    for (const BuiltWheel& built : all_) {
      if (built.is_external) add_external(built, folders_);
      if (built.target.recipe->kind != WheelKind::pure) continue;
      for (IndexFolder& folder : folders_) {
        if (std::ranges::count(folder.wheels, &built) == 0) folder.wheels.push_back(&built);
      }
    }
    return std::move(folders_);
  }

  const matrix::ReleaseMatrix& release_;
  const config::IndexSection& section_;
  const std::vector<BuiltWheel>& all_;
  WheelList leaders_;
  TellingKeys keys_;
  bool tells_apart_in_shared_ = true;
  std::vector<IndexFolder> folders_;
};

/// Whether the folder has had this kind of wheel, and has no other torch's wheel under its name.
bool continues(const matrix::ReleaseMatrix& release, const BuiltWheel& built, const Entries& folder) {
  const packaging::WheelName name = file_name_of(built);
  const std::string requirement = choice_of(release, built.target).requirement;
  const auto is_its_kind = [&](const IndexEntry* entry) {
    return entry->package == packaging::normalize_name(name.name, '-') &&
           packaging::local_version(packaging::parse_wheel_name(entry->file).version) ==
               packaging::local_version(name.version);
  };
  const auto has_its_name = [&](const IndexEntry* entry) {
    return entry->file == built.manifest.file && !entry->torch.empty() && entry->torch != requirement;
  };
  return std::ranges::any_of(folder, is_its_kind) && std::ranges::none_of(folder, has_its_name);
}

}  // namespace

Choice choice_of(const matrix::ReleaseMatrix& release, const model::Target& tuple,
                 const model::Manifest& build) {
  const model::Framework& framework = tuple.framework();
  model::Variables values = model::placeholders(release.project, tuple);
  const bool has_cuda = values.contains("cuda");
  Choice choice{.cuda = has_cuda ? values[tuple.is_core() ? "cuda_major" : "cuda_minor"] : ""};
  if (values.contains("ngc")) return {.framework = ngc_framework, .framework_version = values["ngc"]};
  if (tuple.framework_version().empty()) {
    choice.framework_version = packaging::public_version(value_or_empty(build.tools, framework.name));
    if (!choice.framework_version.empty()) choice.framework = framework.name;
    return choice;
  }
  choice.framework = framework.name;
  choice.framework_version = packaging::with_patch(tuple.framework_version());
  if (tuple.cxx11_abi && &framework == &model::default_framework())
    choice.cxx11_abi = *tuple.cxx11_abi ? "true" : "false";
  choice.requirement = framework.name + "==" + tuple.framework_version();
  if (model::is_nightly(tuple.framework_version()) && !framework.index.empty()) {
    choice.index = sys::without_credentials(model::nightly_indexes(tuple, "").front());
    return choice;
  }
  if (!has_cuda) return choice;
  if (framework.index.empty()) {
    values["version"] = tuple.framework_version();
    if (!tuple.cuda().empty() && !framework.cuda_packages.empty())
      choice.requirement = model::expand(framework.cuda_packages.front(), values);
    return choice;
  }
  if (matrix::cuda_on_pypi(release, tuple, tuple.values.get("arch")) == values["cuda_minor"]) return choice;
  const model::Template& own_index = tuple.recipe->torch_index;
  choice.requirement = framework.name + "==" + values[framework.placeholders.at("full")];
  // A page is public, so a private index's password stays out of it.
  choice.index =
      sys::without_credentials(model::expand(own_index.empty() ? framework.index : own_index, values));
  return choice;
}

std::vector<IndexFolder> folders_of(const matrix::ReleaseMatrix& release,
                                    const std::vector<BuiltWheel>& all) {
  std::vector<IndexFolder> folders = FolderMaker(release, all).offered();
  std::ranges::for_each(folders, check_choosable);
  return folders;
}

std::vector<IndexFolder> former_folders(const matrix::ReleaseMatrix& release,
                                        const std::vector<BuiltWheel>& all, const Catalog& site) {
  if (site.empty()) return {};
  const std::vector<IndexFolder> offered = FolderMaker(release, all).offered();
  std::vector<IndexFolder> former;
  for (IndexFolder& folder : FolderMaker(release, all).by_file_names_alone()) {
    Entries present = entries_of(site);
    std::erase_if(present, [&](const IndexEntry* entry) { return entry->folder != folder.name; });
    if (present.empty() || std::ranges::count(offered, folder.name, &IndexFolder::name) > 0) continue;
    std::erase_if(folder.tuples,
                  [&](const auto& leader) { return !continues(release, *leader.first, present); });
    std::erase_if(folder.wheels,
                  [&](const BuiltWheel* built) { return !continues(release, *built, present); });
    folder.title = present.front()->title;
    if (!folder.tuples.empty()) former.push_back(std::move(folder));
  }
  return former;
}

}  // namespace tebuild::publish
