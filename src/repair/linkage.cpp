#include "tebuild/repair/linkage.hpp"

#include <fmt/core.h>

#include "tebuild/model/templates.hpp"
#include "tebuild/wheel/needs.hpp"
#include "tebuild/wheel/policy.hpp"

namespace tebuild::repair {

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
  for (const std::string& pattern : row.shipping().bundle.exclude)
    patterns.push_back(model::expand(pattern, row.names));
  return patterns;
}

Strings shared_libstdcxx_versions(const model::Recipe& recipe, model::Arch arch, const std::string& glibc) {
  const std::string of_image = replace_all(glibc, ".", "_");
  const bool image_is_older = !glibc.empty() && wheel::compare_levels(of_image, recipe.manylinux) < 0;
  const wheel::Ceiling ceiling(image_is_older ? of_image : recipe.manylinux, name_of(arch));
  Strings versions = {ceiling.newest_like("GLIBCXX_3.4"), ceiling.newest_like("CXXABI_1.3")};
  std::erase(versions, "");
  for (const char* single : {"CXXABI_TM_1", "CXXABI_FLOAT128"}) {
    if (ceiling.judge(single) == wheel::Ceiling::Verdict::allowed) versions.emplace_back(single);
  }
  return versions;
}

std::string manylinux_tag(const Row& row, model::Arch arch, const wheel::Scan& scan) {
  const std::string& ceiling = row.target.recipe->manylinux;
  const std::string level = wheel::oldest_manylinux(scan, name_of(arch), row.framework_libraries().manylinux);
  return fmt::format("manylinux_{}_{}",
                     level.empty() || wheel::compare_levels(ceiling, level) < 0 ? ceiling : level, arch);
}

}  // namespace tebuild::repair
