#include "tebuild/repair/linkage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/model/templates.hpp"
#include "tebuild/wheel/layout.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/needs.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::repair {
namespace {

bool is_in_site_packages(const std::string& member) {
  return wheel::installed_path(member).starts_with(wheel::site_packages);
}

/// The installed folders that have `soname`: the wheel's own, or else the one of another package.
Strings folders_with(const std::string& soname, const Row& row, const wheel::Scan& scan,
                     const model::Variables& of_needed_wheels) {
  Strings own;
  for (const wheel::Binary& one : scan.binaries) {
    if (one.elf.is_loadable() && wheel::base_name(one.path) == soname && is_in_site_packages(one.path))
      own.push_back(wheel::installed_folder(one.path));
  }
  if (!own.empty()) return own;
  for (const auto& [pattern, folder] : library_folders(row)) {
    if (matches_pattern(pattern, soname)) return {fmt::format("{}{}/", wheel::site_packages, folder)};
  }
  return of_needed_wheels.contains(soname) ? Strings{of_needed_wheels.at(soname)} : Strings();
}

/// The binary's entries that start at $ORIGIN, and one for each needed library that those do not reach.
Strings portable_rpath(const wheel::Binary& one, const Row& row, const wheel::Scan& scan,
                       const model::Variables& of_needed_wheels) {
  Strings rpath = one.elf.rpath;
  std::erase_if(rpath, [](const std::string& entry) { return !wheel::after_origin(entry); });
  // From any other folder, the way to site-packages depends on the version of Python.
  if (!is_in_site_packages(one.path)) return rpath;
  Strings reached = wheel::search_folders(one);
  for (const std::string& soname : one.elf.needed) {
    const Strings folders = folders_with(soname, row, scan, of_needed_wheels);
    if (folders.empty() || std::ranges::find_first_of(folders, reached) != folders.end()) continue;
    reached.push_back(folders.front());
    rpath.push_back(wheel::rpath_entry_for(one, folders.front()));
  }
  return rpath;
}

}  // namespace

model::Variables library_folders(const Row& row) {
  model::Variables folders;
  const wheel::FrameworkLibraries framework = row.framework_libraries();
  for (const std::string& pattern : framework.sonames) folders[pattern] = framework.folder;
  if (!row.shipping().takes_cuda_from_pip()) return folders;
  for (const wheel::CudaLibrary& library : wheel::cuda_libraries()) {
    if (!library.folders.contains(row.cuda_major())) continue;
    for (const std::string& pattern : library.sonames)
      folders[pattern] = library.folders.at(row.cuda_major());
  }
  return folders;
}

Strings unbundled_libraries(const Row& row) {
  Strings patterns = wheel::nvidia_sonames();
  const wheel::FrameworkLibraries framework = row.framework_libraries();
  patterns.insert(patterns.end(), framework.sonames.begin(), framework.sonames.end());
  for (const model::Template& pattern : row.shipping().bundle.exclude)
    patterns.push_back(model::expand(pattern, row.names));
  return patterns;
}

model::Variables libraries_in(const std::vector<fs::path>& wheels) {
  model::Variables folders;
  for (const fs::path& file : wheels) {
    const wheel::Archive archive(file);
    for (const binary::ZipMember& member : archive.zip().members()) {
      if (wheel::is_named_like_library(member.name) && is_in_site_packages(member.name))
        folders[wheel::base_name(member.name)] = wheel::installed_folder(member.name);
    }
  }
  return folders;
}

BinaryEdits binary_edits(const Row& row, model::Arch arch, const wheel::Scan& scan,
                         const model::Variables& of_needed_wheels) {
  const model::Shipping& shipping = row.shipping();
  BinaryEdits edits;
  for (const wheel::Binary& one : scan.binaries) {
    const auto run = [&](Strings command) { edits.commands[one.path].push_back(std::move(command)); };
    if (shipping.strip && one.format == "static-library" && one.path.ends_with(".a"))
      run({"strip", "--strip-debug", "--enable-deterministic-archives"});
    if (!one.elf.is_loadable() || one.elf.machine != name_of(arch)) continue;
    // strip comes first, since patchelf's output confuses some of its versions.
    if (shipping.strip && (one.elf.has_symbol_table || one.elf.debug_bytes > 0))
      run({"strip", "--strip-unneeded"});
    if (!shipping.bundle.enabled && !shipping.takes_cuda_from_pip()) continue;
    for (const std::string& soname : wheel::needless_libpythons(one, scan))
      run({"patchelf", "--remove-needed", soname});
    const Strings rpath = portable_rpath(one, row, scan, of_needed_wheels);
    if (rpath == one.elf.rpath) continue;
    // Unlike RUNPATH, RPATH wins over LD_LIBRARY_PATH, which often has another CUDA in it.
    run(rpath.empty() ? Strings{"patchelf", "--remove-rpath"}
                      : Strings{"patchelf", "--force-rpath", "--set-rpath", join(rpath, ":")});
    std::ranges::copy_if(one.elf.rpath, std::back_inserter(edits.dropped_folders),
                         [](const std::string& entry) { return entry.starts_with('/'); });
  }
  return edits;
}

Strings shared_libstdcxx_versions(const model::Recipe& recipe, model::Arch arch, const std::string& glibc) {
  const std::string of_image = replace_all(glibc, ".", "_");
  const bool image_is_older = !glibc.empty() && packaging::compare_levels(of_image, recipe.manylinux) < 0;
  const packaging::Ceiling ceiling(image_is_older ? of_image : recipe.manylinux, name_of(arch));
  Strings versions = {ceiling.newest_like("GLIBCXX_3.4"), ceiling.newest_like("CXXABI_1.3")};
  std::erase(versions, "");
  for (const char* single : {"CXXABI_TM_1", "CXXABI_FLOAT128"}) {
    if (ceiling.judge(single) == packaging::Ceiling::Verdict::allowed) versions.emplace_back(single);
  }
  return versions;
}

std::string manylinux_tag(const Row& row, model::Arch arch, const wheel::Scan& scan) {
  const std::string& ceiling = row.target.recipe->manylinux;
  const std::string level = wheel::oldest_manylinux(scan, name_of(arch), row.framework_libraries().manylinux);
  return fmt::format("manylinux_{}_{}",
                     level.empty() || packaging::compare_levels(ceiling, level) < 0 ? ceiling : level, arch);
}

}  // namespace tebuild::repair
