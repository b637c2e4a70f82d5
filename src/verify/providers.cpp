#include "tebuild/verify/providers.hpp"

#include <algorithm>

#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/mangling.hpp"

namespace tebuild::verify {
namespace {

/// The words of a name that are long enough to mean something: "mkl" of libmkl_rt.so.2.
Strings telling_words(std::string_view name) {
  Strings words =
      split(packaging::normalize_name(without_prefix(name.substr(0, name.find(".so")), {"lib"})), '_');
  std::erase_if(words,
                [](const std::string& word) { return word.size() < 3 || word == "lib" || word == "libs"; });
  return words;
}

/// Whether the table of libraries says all that the package brings.
bool is_in_table(const std::string& distribution) {
  return distribution == "cuda_toolkit" || libraries_of_framework(distribution) != nullptr ||
         std::ranges::any_of(cuda_libraries(),
                             [&](const CudaLibrary& one) { return one.has_package(distribution); });
}

}  // namespace

Providers::Providers(const Subject& wheel, const Linkage& linkage) : wheel_(wheel), linkage_(linkage) {
  for (const Subject* other : linkage.neighbours) {
    for (const std::string& name : other->scan.libraries()) holders_[name].push_back(other);
  }
  std::ranges::copy_if(wheel.requirements, std::back_inserter(unseen_),
                       [&](const packaging::Requirement& one) {
                         return one.name != wheel.distribution && !is_in_table(one.name) &&
                                std::ranges::count(linkage.neighbours, one.name, &Subject::distribution) == 0;
                       });
}

bool Providers::brings_in(const model::Variables& environment, const std::string& soname) const {
  const auto holders = holders_.find(base_name(soname));
  SubjectList installed = {&wheel_};
  for (std::size_t next = 0; next < installed.size(); ++next) {
    for (const packaging::Requirement& requirement : installed[next]->requirements) {
      if (requirement.marker.holds_in(environment) == false) continue;
      if (brings(requirement, soname, only_cuda_major(wheel_))) return true;
      for (const Subject* other : linkage_.neighbours) {
        if (other->distribution != requirement.name || std::ranges::count(installed, other) > 0) continue;
        if (holders != holders_.end() && std::ranges::count(holders->second, other) > 0) return true;
        installed.push_back(other);
      }
    }
  }
  return false;
}

bool Providers::bring(const std::string& soname) const {
  const auto [known, is_new] = brought_.try_emplace(soname);
  if (is_new) {
    known->second = std::ranges::all_of(wheel_.environments, [&](const model::Variables& environment) {
      return brings_in(environment, soname);
    });
  }
  return known->second;
}

bool Providers::is_given(const std::string& soname) const { return holders_.contains(base_name(soname)); }

bool Providers::may_be_core(const packaging::Requirement& requirement) const {
  return !is_external_distribution(requirement.name) &&
         (share_a_name(requirement.name, wheel_.distribution) ||
          !packaging::claims_of({requirement.name}).cuda_majors.empty());
}

bool Providers::lack_a_core() const {
  return (wheel_.expected.has_core && linkage_.cores.empty()) ||
         std::ranges::any_of(unseen_, [&](const packaging::Requirement& one) { return may_be_core(one); });
}

bool Providers::has_unseen_namesake(std::string_view name) const {
  const Strings words = telling_words(name);
  return std::ranges::any_of(unseen_, [&](const packaging::Requirement& requirement) {
    return contains_any(requirement.name, words) ||
           contains_any(lowercase(name), telling_words(requirement.name));
  });
}

bool Providers::may_have_library(const Binary& one, const std::string& soname) const {
  if (wheel_.expected.has_core && linkage_.neighbours.empty()) return true;
  if (is_distribution_library(soname)) {
    return std::ranges::any_of(unseen_, [&](const packaging::Requirement& requirement) {
      return !is_optional(requirement) && share_a_name(requirement.name, wheel_.distribution);
    });
  }
  const auto is_for_cuda = [&](const packaging::Requirement& requirement) {
    return may_be_core(requirement) || (is_external_distribution(requirement.name) &&
                                        (soname.starts_with("libnv") || soname.starts_with("libcu")));
  };
  // The RPATH shows where the binary expects other wheels' libraries: in their packages, or in the
  // environment's own lib/.
  const auto leads_to_unseen = [&](const std::string& folder) {
    if (!folder.starts_with(site_packages)) return folder == "/env/lib/" && !unseen_.empty();
    const std::string below = folder.substr(site_packages.size());
    return has_unseen_namesake(below.substr(0, below.find('/')));
  };
  return std::ranges::any_of(unseen_, is_for_cuda) || has_unseen_namesake(soname) ||
         std::ranges::any_of(search_folders(one), leads_to_unseen);
}

bool Providers::may_have_symbol(std::string_view symbol) const {
  return (wheel_.expected.has_core && linkage_.neighbours.empty()) ||
         std::ranges::any_of(unseen_, [&](const packaging::Requirement& one) { return may_be_core(one); }) ||
         has_unseen_namesake(owner_of(symbol));
}

unsigned only_cuda_major(const Subject& wheel) {
  return wheel.cuda_majors.size() == 1 ? *wheel.cuda_majors.begin() : 0;
}

}  // namespace tebuild::verify
