#include "tebuild/wheel/libraries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/verify/providers.hpp"
#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::verify {
namespace {

bool is_within(std::string folder, const char* list) {
  for (; !folder.empty(); folder.resize(std::min(folder.rfind('/'), folder.size() - 1))) {
    if (is_listed(list, folder)) return true;
  }
  return false;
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

/// Whether something can load one of the wheel's own libraries before a binary that does not reach it.
bool can_be_loaded_first(const Binary& library, const Binary& user, const Subject& wheel,
                         const Linkage& linkage) {
  if (user.is_program() && !wheel.is_external()) return false;  // it starts in a process of its own
  const auto runs_before = [&](const Opener& opener) {
    return opener.path != library.path && opener.path != user.path;
  };
  const auto opens = [&](const Subject* one) {
    return !one->is_external() && std::ranges::any_of(one->scan.openers, runs_before);
  };
  const auto reaches_it = [&](const LoadedBinary& other) {
    return std::ranges::any_of(other.needed, [&](const Dependency& dependency) {
      return dependency.library.binary == &library && dependency.found == Dependency::Found::on_path;
    });
  };
  return wheel.is_external() || is_python_module(library) || opens(&wheel) ||
         std::ranges::any_of(linkage.neighbours, opens) ||
         std::ranges::any_of(linkage.binaries, reaches_it) || Providers(wheel, linkage).lack_a_core();
}

/// A library that the binary needs, and has no way to find but by a folder outside the wheel; or "".
std::string found_only_by_rpath(const LoadedBinary& loaded, const Subject& wheel, const Linkage& linkage,
                                const Providers& providers) {
  const auto needs_a_folder = [&](const Dependency& dependency) {
    const std::string& soname = dependency.soname;
    if (dependency.found == Dependency::Found::off_path)
      return dependency.library.wheel == &wheel &&
             !can_be_loaded_first(*dependency.library.binary, *loaded.binary, wheel, linkage);
    return dependency.found == Dependency::Found::nowhere && !is_external_library(soname) &&
           !is_libpython(soname) && !providers.bring(soname) &&
           !providers.may_have_library(*loaded.binary, soname);
  };
  const auto found = std::ranges::find_if(loaded.needed, needs_a_folder);
  return found == loaded.needed.end() ? "" : found->soname;
}

void check_rpath_entry(const Binary& one, const std::string& entry, const std::string& needed,
                       Subject& wheel) {
  if (after_origin(entry)) return;
  const std::string folder = fs::path(entry).lexically_normal();
  Problem problem{
      .rule = "rpath",
      .fix = "use paths that start with $ORIGIN (in CMake: INSTALL_RPATH, BUILD_WITH_INSTALL_RPATH)",
      .subject = "\"" + entry + "\"",
      .cause = "a folder of the machine that built it",
      .at_most = Severity::warning};
  if (!entry.starts_with('/')) {
    problem.cause = "so it loads libraries from the working directory";
  } else if (is_within(folder, "system_folders") && !is_within(folder, "build_folders")) {
    problem.cause = "so libraries there win over those of other wheels";
  } else if (!needed.empty() && !wheel.expected.prebuilt) {
    problem.cause += ", and has no other way to find " + needed;
    problem.at_most = Severity::error;
  }
  problem.message = fmt::format("has {} in its RPATH, {}", problem.subject, problem.cause);
  report_problem(
      problem, one.path, wheel.report,
      problem.at_most == Severity::error && matches_any(wheel.expected.optional_binaries, one.path));
}

/// Whether the wheel's modules work without this library, and may open it while they run. A release file says
/// so itself, with `test.optional`.
bool may_be_plugin(const Binary& one, const Subject& wheel, const Linkage& linkage) {
  if (!wheel.expected.id.empty() && !wheel.expected.prebuilt) return false;
  bool is_opened = false;
  for (const LoadedBinary& loaded : linkage.binaries) {
    if (loaded.is_imported && loaded.binary == &one) return false;
    is_opened = is_opened || (loaded.is_imported && loaded.binary->imports("dlopen"));
  }
  return is_opened;
}

/// NVIDIA's wheels have no links, so each library is there only under its soname.
bool is_in_nvidias_wheel(const std::string& name, const Subject& wheel) {
  if (name.ends_with(".so")) return matches_any(cuda_library_named(name)->plain_names, name);
  const unsigned major = only_cuda_major(wheel);
  const std::string version = packaging::major_version(name.substr(name.find(".so") + 4));
  return major < 12 || version.empty() || !is_listed("libraries_with_cuda_major", name) ||
         version == std::to_string(major);
}

void check_reached(const LoadedBinary& loaded, const Dependency& dependency, Subject& wheel,
                   const Linkage& linkage) {
  const Binary& one = *loaded.binary;
  const Member& library = dependency.library;
  const bool is_own = library.wheel == &wheel;
  // With no search path at all, an extension evidently counts on its core's package to open the core.
  const bool is_opened_by_core = !is_own && !library.wheel->is_external() && search_folders(one).empty();
  if (is_opened_by_core || is_loaded_by_framework(dependency.soname, loaded)) return;
  const bool has_its_name = base_name(library.binary->path) == dependency.soname;
  const bool never_loads = is_own && loaded.is_imported && !is_external_library(dependency.soname) &&
                           !can_be_loaded_first(*library.binary, one, wheel, linkage);
  if (never_loads && wheel.expected.will_be_loaded && !one.is_program()) return;
  wheel.report_loading(
      one, {never_loads ? "load-failure" : "library-path",
            fmt::format("needs {}, and its RPATH does not reach {}{}, so that must be loaded first{}",
                        dependency.soname, library.binary->path,
                        is_own ? "" : " of " + library.wheel->metadata.name,
                        never_loads ? ", and no code of the wheel does that" : ""),
            has_its_name
                ? "link it with -Wl,-rpath," + rpath_entry_for(one, installed_folder(library.binary->path))
                : "install that file under its soname, as with CMake's NO_SONAME or without VERSION",
            dependency.soname, library.wheel->distribution});
}

}  // namespace

void check_search_paths(Subject& wheel, const Linkage& linkage) {
  const Providers providers(wheel, linkage);
  for (const LoadedBinary& loaded : linkage.binaries) {
    const Binary& one = *loaded.binary;
    const bool has_fixed_folder =
        std::ranges::any_of(one.elf.rpath, [](const std::string& entry) { return entry.starts_with('/'); });
    const std::string needed = has_fixed_folder ? found_only_by_rpath(loaded, wheel, linkage, providers) : "";
    for (const std::string& entry : one.elf.rpath) check_rpath_entry(one, entry, needed, wheel);
    for (const std::string& soname : one.elf.needed) check_needed_path(one, soname, wheel);
  }
}

void check_needed_libraries(Subject& wheel, const Linkage& linkage, bool checks_requirements) {
  using enum UndeclaredLibrary::Source;
  const std::optional<packaging::Platform> platform = packaging::oldest_manylinux_in(wheel.name.platform_tag);
  const Providers providers(wheel, linkage);
  const bool knows_requirements = checks_requirements && !providers.lack_a_core();
  const std::set<std::string> own = wheel.scan.libraries();
  for (const Binary& one : wheel.scan.binaries) {
    for (const std::string& soname : one.elf.needed) {
      if (own.contains(base_name(soname)) || providers.bring(soname)) continue;
      // Without running anything, only the table's libraries and the promise of a manylinux tag can be
      // judged.
      std::optional<Problem> problem;
      if (const std::string package = package_with(soname, wheel); !package.empty() && knows_requirements) {
        problem = judge_library({soname, wheel.expected.has_image ? rows_image : other_package,
                                 "and the wheel requires nothing that brings it", package},
                                "external-library");
      } else if (platform && !providers.is_given(soname) && !is_external_library(soname)) {
        const bool may_be_elsewhere = providers.may_have_library(one, soname);
        const bool is_plugin = may_be_plugin(one, wheel, linkage);
        const std::string clause = fmt::format(
            "which is neither in the wheel nor promised by {}{}", platform->tag,
            may_be_elsewhere ? "; a required wheel that `tebuild verify` was not given may have it"
            : is_plugin      ? "; no module of the wheel links this binary, which may be a plugin"
                             : "");
        problem = judge_library({soname, nowhere, clause}, "external-library", platform->glibc);
        if (problem && is_plugin) problem->at_most = Severity::warning;
        if (problem && may_be_elsewhere) problem->at_most = Severity::unverified;
      }
      // No test starts a program, so only this check can find what one of our own lacks.
      if (!platform && !problem && one.is_program() && !wheel.expected.id.empty() &&
          !wheel.expected.prebuilt && !wheel.expected.has_image && !providers.is_given(soname) &&
          !is_external_library(soname) && !providers.may_have_library(one, soname))
        problem = judge_library({soname, nowhere, "which is neither in the wheel nor on every system"},
                                "external-library");
      if (problem) wheel.report_loading(one, *problem);
    }
  }
}

void check_opened_names(Subject& wheel) {
  if (wheel.is_external() || wheel.expected.has_image) return;
  // One file may try the plain name after another has tried, or loaded, the right one.
  std::set<std::string> usable = wheel.scan.libraries();
  for (const Opener& opener : wheel.scan.openers) {
    for (const std::string& name : opener.names) {
      if (is_in_nvidias_wheel(name, wheel)) usable.insert(name.substr(0, name.find(".so") + 3));
    }
  }
  for (const Opener& opener : wheel.scan.openers) {
    for (const std::string& name : opener.names) {
      if (usable.contains(name) || usable.contains(name.substr(0, name.find(".so") + 3))) continue;
      wheel.report.add(
          "dlopen-name",
          fmt::format("{} opens {}, a name that {} does not have, so users need a CUDA toolkit of their own",
                      opener.path, name, package_with(name, wheel)),
          "open it by its soname, which ends in the major version, as libnvrtc.so.13 does",
          {"opened", opener.path, name});
    }
  }
}

void check_library_paths(Subject& wheel, const Linkage& linkage) {
  for (const LoadedBinary& loaded : linkage.binaries) {
    for (const Dependency& dependency : loaded.needed) {
      if (dependency.found == Dependency::Found::off_path) check_reached(loaded, dependency, wheel, linkage);
      const std::string& name = dependency.soname;
      if (dependency.found == Dependency::Found::nowhere && after_origin(name) &&
          wheel.scan.libraries().contains(base_name(name))) {
        wheel.report_loading(
            *loaded.binary,
            {"needed-path", fmt::format("needs {}, and that library is in another folder", name),
             "run `patchelf --replace-needed`, or move the library there", name});
      }
    }
  }
}

}  // namespace tebuild::verify
