#include "tebuild/verify/subject.hpp"

#include <algorithm>
#include <utility>

#include "tebuild/packaging/wheel_tags.hpp"
#include "tebuild/wheel/libraries.hpp"

namespace tebuild::verify {
namespace {

template <typename Item>
bool can_agree(const std::set<Item>& ours, const std::set<Item>& theirs) {
  return ours.empty() || theirs.empty() ||
         std::ranges::any_of(ours, [&](const Item& item) { return theirs.contains(item); });
}

std::set<std::string> arches_of(const Subject& wheel) {
  std::set<std::string> arches;
  for (const packaging::Platform& platform : packaging::platforms_of(wheel.name.platform_tag)) {
    if (!platform.arch.empty()) arches.insert(platform.arch);
  }
  return arches;
}

std::set<std::string> abis_of(const Subject& wheel) {
  if (wheel.name.abi_tag == "none" || wheel.name.abi_tag.starts_with("abi3")) return {};
  return {wheel.name.abi_tag};
}

std::set<unsigned> cuda_majors_of(const Subject& wheel) {
  if (wheel.expected.cuda_major != 0) return {wheel.expected.cuda_major};
  const std::vector<unsigned> named = packaging::claims_of(wheel.name).cuda_majors;
  std::set<unsigned> majors(named.begin(), named.end());
  for (const Binary& one : wheel.scan.binaries) {
    for (const auto& [library, major] : one.cuda_libraries()) majors.insert(major);
  }
  return majors;
}

/// A variable that the wheel's name does not settle is left out.
std::vector<model::Variables> environments_of(const Subject& wheel) {
  // An open range, such as that of py3, is not taken to promise Pythons that no project supports any more.
  constexpr unsigned oldest_supported = 10;
  std::vector<unsigned> pythons = wheel.pythons;
  if (!pythons.empty() && pythons.back() >= oldest_supported)
    std::erase_if(pythons, [](unsigned minor) { return minor < oldest_supported; });
  std::vector<model::Variables> environments;
  for (const std::string& arch : arches_of(wheel)) {
    environments.push_back({{"platform_machine", arch},
                            {"platform_system", "Linux"},
                            {"sys_platform", "linux"},
                            {"os_name", "posix"}});
  }
  if (environments.empty()) environments.emplace_back();
  if (pythons.empty()) return environments;
  for (model::Variables system : std::exchange(environments, {})) {
    if (wheel.name.python_tag.starts_with("cp"))
      system.insert({{"implementation_name", "cpython"}, {"platform_python_implementation", "CPython"}});
    for (const unsigned minor : pythons) {
      system["python_version"] = "3." + std::to_string(minor);
      for (const char* patch : {".0", ".99"}) {
        system["python_full_version"] = system["python_version"] + patch;
        environments.push_back(system);
      }
    }
  }
  return environments;
}

bool is_everywhere(const Subject& wheel, const packaging::Marker& marker, bool value) {
  return std::ranges::all_of(
      wheel.environments, [&](const model::Variables& values) { return marker.holds_in(values) == value; });
}

SubjectList others_for_this_python(const Subject& wheel, const Subjects& set, bool same_cuda) {
  SubjectList others;
  for (const Subject& other : set) {
    if (other.distribution != wheel.distribution &&
        can_agree(wheel.cuda_majors, other.cuda_majors) == same_cuda &&
        can_agree(abis_of(wheel), abis_of(other)) && can_agree(arches_of(wheel), arches_of(other))) {
      others.push_back(&other);
    }
  }
  return others;
}

}  // namespace

Subject::Subject(const Candidate& candidate, packaging::WheelName its_name, Metadata its_metadata,
                 Scan its_scan)
    : file_name(candidate.file.filename().string()),
      expected(candidate.expected),
      name(std::move(its_name)),
      metadata(std::move(its_metadata)),
      scan(std::move(its_scan)),
      report(candidate.file, candidate.expected.waived),
      distribution(packaging::normalize_name(name.name)) {
  pythons = packaging::pythons_for(name);
  std::erase_if(pythons,
                [&](unsigned minor) { return !packaging::allows_python(metadata.requires_python, minor); });
  environments = environments_of(*this);
  for (const std::string& line : metadata.requires_dist) {
    std::optional<packaging::Requirement> requirement = packaging::parse_requirement(line);
    if (!requirement || is_everywhere(*this, requirement->marker, false)) continue;
    if (is_everywhere(*this, requirement->marker, true)) requirement->marker = {};
    requirements.push_back(std::move(*requirement));
  }
  cuda_majors = cuda_majors_of(*this);
}

bool Subject::is_external() const { return is_external_distribution(distribution); }

bool Subject::mentions(const Subject& other) const {
  return std::ranges::count(requirements, other.distribution, &packaging::Requirement::name) > 0;
}

void Subject::report_loading(const Binary& one, const Problem& problem) {
  report_problem(problem, one.path, report, matches_any(expected.optional_binaries, one.path));
}

bool is_optional(const packaging::Requirement& requirement) { return requirement.marker.mentions("extra"); }

std::string specifiers_of(const packaging::Requirement& requirement) {
  Strings clauses;
  for (const packaging::Specifier& specifier : requirement.specifiers)
    clauses.push_back(specifier.op + specifier.version);
  return join(clauses, ",");
}

bool share_a_name(const std::string& one, const std::string& other) {
  return one.substr(0, one.find('_')) == other.substr(0, other.find('_'));
}

SubjectList neighbours_of(const Subject& wheel, const Subjects& set) {
  return others_for_this_python(wheel, set, true);
}

SubjectList for_another_cuda(const Subject& wheel, const Subjects& set) {
  return others_for_this_python(wheel, set, false);
}

}  // namespace tebuild::verify
