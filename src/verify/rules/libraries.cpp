#include "tebuild/wheel/libraries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "tebuild/verify/rules.hpp"

namespace tebuild::verify {
namespace {

using Requirements = std::vector<packaging::Requirement>;

bool is_within(std::string folder, const char* list) {
  for (; !folder.empty(); folder.resize(std::min(folder.rfind('/'), folder.size() - 1))) {
    if (is_listed(list, folder)) return true;
  }
  return false;
}

void check_rpath_entry(const Binary& one, const std::string& entry, Subject& wheel) {
  if (after_origin(entry)) return;
  const std::string folder = fs::path(entry).lexically_normal();
  Severity severity = Severity::warning;
  const char* effect = "a folder of the machine that built it";
  if (!entry.starts_with('/')) {
    effect = "so it loads libraries from the working directory";
  } else if (is_within(folder, "system_folders") && !is_within(folder, "build_folders")) {
    effect = "so libraries there win over those of other wheels";
  } else if (!wheel.expected.prebuilt) {
    severity = Severity::error;
  }
  wheel.report.add(severity, "rpath", fmt::format("{} has \"{}\" in its RPATH, {}", one.path, entry, effect),
                   "use paths that start with $ORIGIN (in CMake: INSTALL_RPATH, BUILD_WITH_INSTALL_RPATH)",
                   {effect, one.path, "\"" + entry + "\""});
}

/// The loader takes a name with a slash as a path, and searches nowhere.
bool is_fixed_path(const std::string& soname) { return contains(soname, "/") && !after_origin(soname); }

void check_needed_path(const Binary& one, const std::string& soname, Subject& wheel) {
  if (!is_fixed_path(soname)) return;
  const std::string path = fs::path(soname).lexically_normal();
  const bool may_exist =
      wheel.expected.has_image && is_within(path, "system_folders") && !is_within(path, "build_folders");
  wheel.report_loading(
      one, {"needed-path", fmt::format("needs {} at that very path, which users do not have", soname),
            "link that library with -Wl,-soname, or run `patchelf --replace-needed`", soname, "path",
            may_exist ? Severity::warning : Severity::error});
}

/// The wheel's own requirements, and those of the given wheels that these lead to.
Requirements all_requirements(const Subject& wheel, const SubjectList& neighbours) {
  Requirements all = wheel.requirements;
  std::set<const Subject*> reached;
  for (std::size_t next = 0; next < all.size(); ++next) {
    for (const Subject* other : neighbours) {
      if (other->distribution == all[next].name && reached.insert(other).second)
        all.insert(all.end(), other->requirements.begin(), other->requirements.end());
    }
  }
  return all;
}

unsigned only_cuda_major(const Subject& wheel) {
  return wheel.cuda_majors.size() == 1 ? *wheel.cuda_majors.begin() : 0;
}

/// Whether a requirement brings the library: a given wheel that has it, or by the table one that was not
/// given.
bool is_declared(const std::string& soname, const Requirements& requirements, const Subject& wheel,
                 const SubjectList& holders) {
  return std::ranges::any_of(requirements, [&](const packaging::Requirement& requirement) {
    return std::ranges::count(holders, requirement.name, &Subject::distribution) > 0 ||
           brings(requirement, soname, only_cuda_major(wheel));
  });
}

/// The requirements of a core that was not given are not known.
bool requires_unseen_core(const Subject& wheel, const Linkage& linkage) {
  return (wheel.expected.has_core && linkage.cores.empty()) ||
         std::ranges::any_of(unseen_requirements(wheel, linkage.neighbours), [&](const std::string& name) {
           return name != wheel.distribution && (share_a_name(name, wheel.distribution) ||
                                                 !packaging::claims_of({name}).cuda_majors.empty());
         });
}

/// The package to require for a library, or "" if the table does not have it.
std::string package_with(const std::string& soname, const Subject& wheel) {
  if (const FrameworkLibraries* framework = framework_with_library(soname)) return framework->name;
  const CudaLibrary* library = cuda_library_named(soname);
  if (library == nullptr) return "";
  const auto package = library->packages.find(only_cuda_major(wheel));
  return package != library->packages.end() ? package->second : library->packages.rbegin()->second;
}

/// Importing a framework loads its libraries, and the CUDA libraries that it requires.
bool is_loaded_by_framework(const std::string& soname, const LoadedBinary& loaded) {
  return framework_with_library(soname) != nullptr ||
         std::ranges::any_of(loaded.frameworks,
                             [&](const std::string& name) { return brings({name}, soname, 0); });
}

void check_reached(const LoadedBinary& loaded, const Dependency& dependency, Subject& wheel) {
  const Binary& one = *loaded.binary;
  const Member& library = dependency.library;
  const bool is_own = library.wheel == &wheel;
  // With no search path at all, an extension evidently counts on its core's package to open the core.
  const bool is_opened_by_core = !is_own && !library.wheel->is_external() && search_folders(one).empty();
  if (is_opened_by_core || is_loaded_by_framework(dependency.soname, loaded)) return;
  const bool has_its_name = base_name(library.binary->path) == dependency.soname;
  wheel.report_loading(
      one, {"library-path",
            fmt::format("needs {}, and its RPATH does not reach {}{}, so that must be loaded first",
                        dependency.soname, library.binary->path,
                        is_own ? "" : " of " + library.wheel->metadata.name),
            has_its_name
                ? "link it with -Wl,-rpath," + rpath_entry_for(one, installed_folder(library.binary->path))
                : "install that file under its soname, as with CMake's NO_SONAME or without VERSION",
            dependency.soname, library.wheel->distribution});
}

}  // namespace

void check_search_paths(Subject& wheel) {
  for (const Binary& one : wheel.scan.binaries) {
    for (const std::string& entry : one.elf.rpath) check_rpath_entry(one, entry, wheel);
    for (const std::string& soname : one.elf.needed) check_needed_path(one, soname, wheel);
  }
}

void check_needed_libraries(Subject& wheel, const Linkage& linkage, bool checks_requirements) {
  using enum UndeclaredLibrary::Source;
  const std::optional<packaging::Platform> platform = packaging::oldest_manylinux_in(wheel.name.platform_tag);
  const Requirements requirements = all_requirements(wheel, linkage.neighbours);
  const bool knows_requirements = checks_requirements && !requires_unseen_core(wheel, linkage);
  const bool may_be_elsewhere = lacks_required_wheel(wheel, linkage.neighbours);
  const std::set<std::string> own = wheel.scan.libraries();
  std::map<std::string, SubjectList> holders;
  for (const Subject* other : linkage.neighbours) {
    for (const std::string& name : other->scan.libraries()) holders[name].push_back(other);
  }
  for (const Binary& one : wheel.scan.binaries) {
    for (const std::string& soname : one.elf.needed) {
      const SubjectList& given = holders[base_name(soname)];
      if (own.contains(base_name(soname)) || is_declared(soname, requirements, wheel, given)) continue;
      // Without running anything, only the table's libraries and the promise of a manylinux tag can be
      // judged.
      std::optional<Problem> problem;
      if (const std::string package = package_with(soname, wheel); !package.empty() && knows_requirements) {
        problem = judge_library({soname, wheel.expected.has_image ? rows_image : other_package,
                                 "and the wheel requires nothing that brings it", package},
                                "external-library");
      } else if (platform && given.empty() && !is_external_library(soname)) {
        const std::string clause = fmt::format(
            "which is neither in the wheel nor promised by {}{}", platform->tag,
            may_be_elsewhere ? "; a required wheel that `tebuild verify` was not given may have it" : "");
        problem = judge_library({soname, nowhere, clause}, "external-library", platform->glibc);
        if (problem && may_be_elsewhere) problem->at_most = Severity::unverified;
      }
      if (problem) wheel.report_loading(one, *problem);
    }
  }
}

void check_library_paths(Subject& wheel, const Linkage& linkage) {
  for (const LoadedBinary& loaded : linkage.binaries) {
    for (const Dependency& dependency : loaded.needed) {
      if (dependency.found == Dependency::Found::off_path) check_reached(loaded, dependency, wheel);
    }
  }
}

}  // namespace tebuild::verify
