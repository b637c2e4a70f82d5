#pragma once

#include <set>
#include <string>
#include <vector>

#include "tebuild/wheel/contents.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/policy.hpp"
#include "tebuild/wheel/verify.hpp"

/// The rules that `verify` applies, some of which `tag` applies to a new name. See docs/checks.md.
namespace tebuild::wheel {

// The archive against itself.

/// `hashes` has one for each member; an empty one is not compared.
void check_record(const Archive& archive, const Record& record, const Strings& hashes, Report& report);
void check_identity(const model::WheelName& name, const Metadata& metadata, Report& report);
void check_local_version(const model::WheelName& name, const Metadata& metadata, Report& report);
void check_layout(const Archive& archive, const model::WheelName& name, const Metadata& metadata,
                  Report& report);
/// The `Tag:` values that belong to a name.
Strings expand_tags(const model::WheelName& name);

// The binaries against the name.

/// Where a wheel's libraries may come from, other than the system, CUDA and torch.
struct Surroundings {
  std::set<std::string> libraries;  // those of the wheels that were given with it
  Strings unseen_requirements;      // what it requires and was not given
};
/// The distributions that a wheel requires, other than CUDA's and torch's.
Strings own_requirements(const Metadata& metadata);

void check_machines(const Contents& contents, const std::string& arch, const std::string& promise,
                    Report& report);
void check_ceiling(const Contents& contents, const std::string& glibc, const std::string& promise,
                   Report& report);
/// The oldest level, such as "2_28" and not below `floor`, that allows the binaries; "" if none does.
std::string oldest_manylinux(const Contents& contents, const std::string& arch,
                             const std::string& floor = {});
void check_platforms(const Contents& contents, const std::string& tag_set, const Surroundings& surroundings,
                     Report& report);
/// Needs only the members' names.
void check_extension_suffixes(const Archive& archive, const model::WheelName& name, Report& report);
void check_claims(const Contents& contents, const model::WheelName& name, const Expectation& expected,
                  Report& report);
void check_bundled_drivers(const Archive& archive, const Contents& contents, Report& report);
void check_rpaths(const Contents& contents, Severity of_build_folder, Report& report);

// The wheels against each other.

/// A wheel that has been read.
struct Subject {
  const Candidate* candidate = nullptr;
  model::WheelName name;
  Metadata metadata;
  Contents contents;
  Report report;
};
using Subjects = std::vector<Subject>;

/// The other wheels that could be installed beside `wheel`.
std::vector<const Subject*> neighbours_of(const Subject& wheel, const Subjects& set);
/// Whether this is one of torch's or CUDA's own wheels, which are no part of a project's release.
bool is_external(const Subject& wheel);
/// Checks what `wheel` imports, and returns the wheels that it is linked to.
std::vector<const Subject*> check_imports(Subject& wheel, const Subjects& set);
void check_versions(Subject& wheel, const Subjects& set, const std::vector<const Subject*>& cores);
/// `cores` are where its GPU code is, if it has none itself.
void check_sm(Subject& wheel, const std::vector<const Subject*>& cores);

}  // namespace tebuild::wheel
