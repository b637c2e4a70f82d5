#include "tebuild/repair/linkage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/model/templates.hpp"
#include "tebuild/wheel/layout.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/needs.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::repair {
namespace {

std::string in_site_packages(const std::string& folder) { return std::string(wheel::site_packages) + folder; }

Strings libraries_in(const std::vector<fs::path>& wheels) {
  Strings paths;
  for (const fs::path& file : wheels) {
    const wheel::Archive archive(file);
    for (const binary::ZipMember& member : archive.zip().members()) {
      if (wheel::is_named_like_library(member.name)) paths.push_back(wheel::installed_path(member.name));
    }
  }
  return paths;
}

void add_system_libraries(agent::LibraryPolicy& policy) {
  const nlohmann::json& data = packaging::manylinux_data();
  for (const auto& since : data.at("system_libraries")) {
    for (const auto& pattern : since) policy.system.push_back(pattern.get<std::string>());
  }
  // A process can have only one C and C++ runtime, even if the project was linked with a sysroot of its own.
  std::ranges::copy_if(policy.system, std::back_inserter(policy.exclude), [](const std::string& pattern) {
    return wheel::is_listed("runtime_libraries", pattern) && !pattern.starts_with("libz.");
  });
}

void add_framework(const Row& row, agent::LibraryPolicy& policy) {
  const wheel::FrameworkLibraries* of_users = wheel::libraries_of_framework(row.framework_of_users);
  const wheel::FrameworkLibraries framework = of_users != nullptr ? *of_users : row.framework_libraries();
  policy.framework_is_optional = of_users != nullptr;
  for (const std::string& pattern : framework.sonames)
    policy.from_framework[pattern] = in_site_packages(framework.folder);
}

void add_nvidia_packages(unsigned cuda_major, agent::LibraryPolicy& policy) {
  for (const wheel::CudaLibrary& library : wheel::cuda_libraries()) {
    if (!library.folders.contains(cuda_major)) continue;
    for (const std::string& pattern : library.sonames)
      policy.from_pip[pattern] = in_site_packages(library.folders.at(cuda_major));
  }
}

}  // namespace

std::vector<agent::RepairedBinary> binaries_to_repair(const Row& row, model::Arch arch,
                                                      const wheel::Scan& scan) {
  const bool strips = row.shipping().strip;
  std::vector<agent::RepairedBinary> binaries;
  for (const wheel::Binary& one : scan.binaries) {
    agent::RepairedBinary binary{.member = one.path, .installed = wheel::installed_path(one.path)};
    if (one.elf.is_loadable() && one.elf.machine == name_of(arch)) {
      binary.is_loadable = true;
      binary.needless = wheel::needless_libpythons(one, scan);
      if (strips && (one.elf.has_symbol_table || one.elf.debug_bytes > 0))
        binary.strip = {"--strip-unneeded"};
    } else if (strips && one.format == "static-library" && one.path.ends_with(".a")) {
      binary.strip = {"--strip-debug", "--enable-deterministic-archives"};
    } else {
      continue;
    }
    binaries.push_back(std::move(binary));
  }
  return binaries;
}

agent::LibraryPolicy library_policy(const Row& row, const wheel::Scan& scan,
                                    const std::vector<fs::path>& needed_wheels) {
  constexpr const char* libpython = "libpython3*";
  agent::LibraryPolicy policy{.site_packages = std::string(wheel::site_packages),
                              .exclude = wheel::nvidia_sonames(),
                              .of_needed_wheels = libraries_in(needed_wheels)};
  policy.exclude.emplace_back(libpython);
  for (const model::Template& pattern : row.shipping().bundle.exclude)
    policy.exclude.push_back(model::expand(pattern, row.names));
  const bool embeds_python = std::ranges::any_of(scan.binaries, [](const wheel::Binary& one) {
    return one.is_program() && std::ranges::any_of(one.elf.needed, wheel::is_libpython);
  });
  if (!embeds_python) policy.needless = {libpython};
  add_system_libraries(policy);
  add_framework(row, policy);
  if (row.shipping().takes_cuda_from_pip()) add_nvidia_packages(row.cuda_major(), policy);
  return policy;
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
