#include "tebuild/verify/loader.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <utility>

#include "tebuild/sys/signals.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/mangling.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::verify {
namespace {

using Found = Dependency::Found;

/// A library that was linked without -lm or -lpthread has these imports with no version to tell them by.
bool is_in_c_library(std::string_view symbol) {
  static const std::array libraries = {dlopen("libc.so.6", RTLD_LAZY), dlopen("libm.so.6", RTLD_LAZY),
                                       dlopen("libpthread.so.0", RTLD_LAZY), dlopen("libdl.so.2", RTLD_LAZY),
                                       dlopen("librt.so.1", RTLD_LAZY)};
  return std::ranges::any_of(libraries, [&](void* library) {
    return library != nullptr && dlsym(library, std::string(symbol).c_str()) != nullptr;
  });
}

/// Python has loaded glibc, and none of the system's other libraries. libstdc++ loads libgcc.
bool is_runtime_symbol(std::string_view symbol, const LoadedBinary& loaded) {
  const std::string library = system_library_exporting(symbol);
  if (loaded.libraries.contains(library) ||
      (library == "libgcc_s.so.1" && loaded.libraries.contains("libstdc++.so.6")))
    return true;
  return is_listed("runtime_symbols", std::string(owner_of(symbol))) || is_in_c_library(symbol);
}

/// Whether all that a library exports can be told by its version or its name, without seeing the library.
bool has_known_symbols(const std::string& soname) {
  return is_listed("runtime_libraries", soname) || is_driver_library(soname) ||
         cuda_library_named(soname) != nullptr;
}

/// The files of a set of wheels, and the loader's search for a library among them.
class LibrarySearch {
 public:
  explicit LibrarySearch(const SubjectList& wheels) {
    for (const Subject* wheel : wheels) {
      for (const Binary& one : wheel->scan.binaries) {
        if (!one.elf.is_loadable() && !one.unreadable) continue;
        by_path_.try_emplace(installed_path(one.path), Member{wheel, &one});
        by_name_.try_emplace(base_name(one.path), Member{wheel, &one});
        if (!one.elf.soname.empty()) by_name_.try_emplace(one.elf.soname, Member{wheel, &one});
      }
    }
  }

  Dependency find(const Binary& from, const std::string& soname, const Strings& folders) const {
    if (const std::optional<std::string> rest = after_origin(soname)) {
      if (const Member* member = at(installed_folder(from.path) + *rest))
        return {soname, Found::on_path, *member};
    }
    if (contains(soname, "/") || is_driver_library(soname)) return {soname, Found::nowhere};
    for (const std::string& folder : folders) {
      if (const Member* member = at(folder + soname)) return {soname, Found::on_path, *member};
    }
    if (is_system_library(soname)) return {soname, Found::system};
    const auto named = by_name_.find(soname);
    return named == by_name_.end() ? Dependency{soname} : Dependency{soname, Found::off_path, named->second};
  }

 private:
  const Member* at(const std::string& path) const {
    const auto found = by_path_.find(normal_path(path));
    return found == by_path_.end() ? nullptr : &found->second;
  }

  std::map<std::string, Member> by_path_;
  std::map<std::string, Member> by_name_;
};

/// What opening one binary loads, in the loader's order, with the dependencies of each.
using LoadOrder = std::vector<std::pair<Member, std::vector<Dependency>>>;

/// The order is breadth first. A soname is searched for once, and an RPATH also serves everything below its
/// binary.
LoadOrder load_order(const Member& root, const LibrarySearch& search) {
  LoadOrder order = {{root, {}}};
  std::vector<Strings> inherited = {{}};
  std::set<const Binary*> loaded = {root.binary};
  std::map<std::string, Dependency> by_soname = {{root.binary->elf.soname, {"", Found::on_path, root}}};
  for (std::size_t next = 0; next < order.size(); ++next) {
    const Binary& one = *order[next].first.binary;
    Strings folders = search_folders(one);
    if (!one.elf.has_runpath) {
      std::ranges::copy_if(inherited[next], std::back_inserter(folders),
                           [own = folders](const std::string& folder) { return !contains(own, folder); });
    }
    const Strings passed_on = one.elf.has_runpath ? inherited[next] : folders;
    for (const std::string& soname : one.elf.needed) {
      if (!by_soname.contains(soname)) by_soname[soname] = search.find(one, soname, folders);
      const Dependency& dependency = by_soname[soname];
      order[next].second.push_back({soname, dependency.found, dependency.library});
      if (dependency.library.binary == nullptr || !loaded.insert(dependency.library.binary).second) continue;
      order.push_back({dependency.library, {}});
      inherited.push_back(passed_on);
    }
  }
  return order;
}

/// Which binaries a package opens is not known, so each is given the best of all the ways to load it.
class Linker {
 public:
  Linker(const Subject& wheel, SubjectList neighbours) : wheel_(wheel) {
    linkage_.neighbours = std::move(neighbours);
  }

  Linkage run() && {
    link_required_wheels();
    SubjectList wheels = {&wheel_};
    wheels.insert(wheels.end(), linkage_.neighbours.begin(), linkage_.neighbours.end());
    const LibrarySearch search(wheels);
    for (const Binary& one : wheel_.scan.binaries) {
      sys::throw_if_interrupted();
      if (one.elf.is_loadable()) add_load(load_order({&wheel_, &one}, search));
    }
    for (auto& [binary, state] : states_) {
      sys::throw_if_interrupted();
      for (const binary::Import& import : binary->elf.symbols.imports) {
        if (import.is_required()) resolve(import, state);
      }
      linkage_.binaries.push_back(std::move(state.loaded));
    }
    return std::move(linkage_);
  }

 private:
  struct State {
    LoadedBinary loaded;
    std::map<const Binary*, const Subject*> scope;  // whatever can be loaded with it
  };

  void link(const Subject* other) {
    if (other != &wheel_ && !wheel_.is_external() && !other->is_external() &&
        std::ranges::count(linkage_.cores, other) == 0) {
      linkage_.cores.push_back(other);
    }
  }

  void link_required_wheels() {
    for (const packaging::Requirement& requirement : wheel_.requirements) {
      for (const Subject* other : linkage_.neighbours) {
        if (other->distribution == requirement.name && !is_optional(requirement) &&
            !other->scan.binaries.empty())
          link(other);
      }
    }
  }

  void add_load(const LoadOrder& order) {
    bool loads_unseen = false;
    std::set<std::string> frameworks, libraries;
    const Binary& root = *order.front().first.binary;
    const bool is_imported = root.is_program() || is_python_module(root);
    for (const auto& [member, needed] : order) {
      loads_unseen = loads_unseen || member.binary->unreadable;
      for (const Dependency& dependency : needed) {
        loads_unseen =
            loads_unseen || (dependency.library.binary == nullptr && !has_known_symbols(dependency.soname));
        libraries.insert(dependency.soname);
        const FrameworkLibraries* framework = framework_with_library(dependency.soname);
        if (framework != nullptr && !is_listed("runtime_libraries", dependency.soname))
          frameworks.insert(framework->name);
      }
    }
    for (const auto& [member, needed] : order) {
      if (member.wheel != &wheel_) continue;
      State& state = states_[member.binary];
      keep_best(state.loaded, *member.binary, needed);
      state.loaded.loads_unseen = state.loaded.loads_unseen || loads_unseen;
      state.loaded.is_imported = state.loaded.is_imported || is_imported;
      state.loaded.libraries.insert(libraries.begin(), libraries.end());
      state.loaded.frameworks.insert(frameworks.begin(), frameworks.end());
      for (const auto& other : order) state.scope.emplace(other.first.binary, other.first.wheel);
    }
  }

  void keep_best(LoadedBinary& loaded, const Binary& one, const std::vector<Dependency>& needed) {
    if (std::exchange(loaded.binary, &one) == nullptr) loaded.needed = needed;
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (needed[i].found < loaded.needed[i].found) loaded.needed[i] = needed[i];
      if (needed[i].library.wheel != nullptr && !is_external_library(needed[i].soname))
        link(needed[i].library.wheel);
    }
  }

  void resolve(const binary::Import& import, State& state) {
    const binary::VersionNeed* need = state.loaded.binary->version_of(import);
    const Subject* provider = nullptr;
    if (need != nullptr) {
      const auto from = std::ranges::find(state.loaded.needed, need->library, &Dependency::soname);
      if (from == state.loaded.needed.end() || from->library.binary == nullptr ||
          from->library.binary->unreadable)
        return;
      // The copy that is loaded in place of one that is out of reach is another package's.
      if (from->found == Found::off_path && from->library.wheel == &wheel_ &&
          is_external_library(from->soname))
        return;
      provider = from->library.wheel;
    }
    const std::string_view version = need != nullptr ? std::string_view(need->version) : "";
    const auto defines_it = [&](const Binary& one) { return one.defines(import.name, version); };
    if (std::ranges::any_of(state.scope, [&](const auto& entry) { return defines_it(*entry.first); }) ||
        (need == nullptr && is_runtime_symbol(import.name, state.loaded))) {
      return;
    }
    // A package may open another wheel's library with RTLD_GLOBAL, in place of linking to it.
    for (const Subject* other : linkage_.neighbours) {
      if (std::ranges::none_of(other->scan.binaries, defines_it)) continue;
      if (!is_external_symbol(import.name)) link(other);
      return;
    }
    const auto own = std::ranges::find_if(wheel_.scan.binaries, defines_it);
    if (own != wheel_.scan.binaries.end()) {
      // A plugin gets its symbols from the program that opens it.
      if (!own->is_program()) state.loaded.unresolved.push_back({import.name, need, nullptr, &*own});
      return;
    }
    if (need == nullptr && system_library_exporting(import.name).empty())
      provider = wheel_that_should_define(import.name, state.loaded);
    if (provider != nullptr) link(provider);
    state.loaded.unresolved.push_back({import.name, need, provider});
  }

  /// A symbol without a version does not say which library should have it. It is taken to belong to the
  /// needed library that its name suggests, or else to a wheel that exports others of the same owner. A
  /// framework's symbols are sought only in the framework, though every extension exports some from its
  /// headers.
  const Subject* wheel_that_should_define(std::string_view symbol, const LoadedBinary& loaded) {
    const std::string soname = likely_provider(symbol, loaded.binary->elf.needed);
    const auto needed = std::ranges::find(loaded.needed, soname, &Dependency::soname);
    const Subject* named = needed == loaded.needed.end() ? nullptr : needed->library.wheel;
    if (cuda_library_exporting(symbol) != nullptr) return named;
    if (wheel_.is_external()) return nullptr;
    if (named != nullptr && named != &wheel_ && !loaded.loads_unseen) return named;
    const std::string_view owner = owner_of(symbol);
    const auto [known, is_new] = provider_of_owner_.try_emplace(owner, nullptr);
    if (!is_new) return known->second;
    const auto has_owner = [&](const Binary& one) {
      return std::ranges::any_of(one.elf.symbols.exports, [&](const binary::Export& other) {
        return contains(other.name, owner) && owner_of(other.name) == owner;
      });
    };
    for (const Subject* other : linkage_.neighbours) {
      if (other->is_external() == is_external_symbol(symbol) &&
          std::ranges::any_of(other->scan.binaries, has_owner))
        return known->second = other;
    }
    return nullptr;
  }

  const Subject& wheel_;
  Linkage linkage_;
  std::map<const Binary*, State> states_;  // in the wheel's order, as they lie in one vector
  std::map<std::string_view, const Subject*> provider_of_owner_;
};

}  // namespace

Linkage link_wheel(const Subject& wheel, SubjectList neighbours) {
  return Linker(wheel, std::move(neighbours)).run();
}

}  // namespace tebuild::verify
