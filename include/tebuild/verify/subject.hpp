#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/verify/verdict.hpp"
#include "tebuild/verify/verify.hpp"
#include "tebuild/wheel/layout.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/scan.hpp"
#include "tebuild/wheel/variant.hpp"

namespace tebuild::verify {

/// A wheel that has been read, and the findings about it.
struct Subject {
  Subject(const Candidate& candidate, packaging::WheelName its_name, Metadata its_metadata, Scan its_scan);

  std::string file_name;
  Expectation expected;
  packaging::WheelName name;
  Metadata metadata;
  Scan scan;
  Report report;

  std::string distribution;       // normalised
  std::vector<unsigned> pythons;  // the minor versions of CPython 3 that its tags and Requires-Python allow
  std::vector<model::Variables>
      environments;  // the values of markers, for each Python and arch that it is for
  /// Those that can be read and may apply somewhere. One that applies everywhere has lost its marker.
  std::vector<packaging::Requirement> requirements;
  std::set<unsigned> cuda_majors;            // by its target, or else by its name and its libraries
  std::map<std::string, std::string> files;  // hashes by installed path; only in a set
  std::optional<Properties> variant;         // once they have been read

  /// Whether it is a framework's or CUDA's own wheel, which is no part of a project's release.
  bool is_external() const;
  /// Whether it requires `other`, if only for an extra or for some Pythons.
  bool mentions(const Subject& other) const;
  /// Reports why a binary may not load. The finding is a note if the release file marks the binary optional.
  void report_loading(const Binary& one, const Problem& problem);
};
using Subjects = std::vector<Subject>;
using SubjectList = std::vector<const Subject*>;

/// Whether only an extra asks for the requirement.
bool is_optional(const packaging::Requirement& requirement);
/// The requirement's specifiers, such as ">=2.9,<3".
std::string specifiers_of(const packaging::Requirement& requirement);
/// Whether the first words of two normalised names agree, as those of one project's wheels do.
bool share_a_name(const std::string& one, const std::string& other);

/// The other wheels that could be installed beside `wheel`: those for its arch, Python and CUDA.
SubjectList neighbours_of(const Subject& wheel, const Subjects& set);
/// The other wheels that have its arch and Python, and are for another CUDA.
SubjectList for_another_cuda(const Subject& wheel, const Subjects& set);

}  // namespace tebuild::verify
