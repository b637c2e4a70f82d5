#include "tebuild/verify/verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "tebuild/base/log.hpp"
#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/needs.hpp"

namespace tebuild::verify {
namespace {

/// Runs checks that a damaged wheel may cut short, so that the others still run.
void attempt(Report& report, const std::function<void()>& checks) {
  try {
    checks();
  } catch (const FindingsError& error) {
    report.add(error.findings());
  }
}

void check_alone(const Archive& archive, Subject& wheel) {
  Report& report = wheel.report;
  report.add(wheel.scan.findings);
  attempt(report, [&] { check_record(archive, archive.read_record(), wheel.scan.hashes, report); });
  check_identity(wheel.name, wheel.metadata, report);
  check_local_version(wheel);
  attempt(report, [&] { check_layout(archive, wheel); });
  check_tags(wheel);
  attempt(report, [&] { check_info_files(archive, wheel); });
  check_install_paths(archive, wheel);
  check_requirement_syntax(wheel);
  check_license_files(archive, wheel);
  check_files(archive, wheel);
  check_platforms(wheel);
  check_target_platform(wheel);
  check_segments(wheel);
  check_shared_pythons(wheel);
  check_shared_framework(wheel);
  check_extension_suffixes(archive, wheel);
  check_python_abi(wheel);
  check_modules(wheel);
  check_claims(wheel);
  check_bundled_drivers(archive, wheel);
  check_opened_names(wheel);
  check_exports(wheel);
  attempt(report, [&] { check_variant(archive, wheel); });
}

/// A wheel whose only core in the set is for another CUDA is linked to that, and reported.
Linkage link_in_set(Subject& wheel, const Subjects& set) {
  Linkage linkage = link_wheel(wheel, neighbours_of(wheel, set));
  SubjectList others = for_another_cuda(wheel, set);
  if (!linkage.cores.empty() || others.empty()) return linkage;
  const SubjectList cores = link_wheel(wheel, std::move(others)).cores;
  if (cores.empty()) return linkage;
  for (const Subject* core : cores) {
    wheel.report.add("cuda-major",
                     fmt::format("it is for CUDA {}, and its core {} is for CUDA {}",
                                 *wheel.cuda_majors.begin(), core->file_name, *core->cuda_majors.begin()),
                     "give `tebuild verify` the core of its own CUDA");
    linkage.neighbours.push_back(core);
  }
  return link_wheel(wheel, std::move(linkage.neighbours));
}

void check_in_set(Subject& wheel, const Subjects& set) {
  const Linkage linkage = link_in_set(wheel, set);
  check_search_paths(wheel, linkage);
  check_needed_libraries(wheel, linkage);
  check_library_paths(wheel, linkage);
  check_imports(wheel, linkage);
  check_framework_version(wheel, linkage);
  check_versions(wheel, set, linkage);
  check_file_conflicts(wheel, linkage);
  check_gpu_code(wheel, linkage);
  check_variant_label(wheel, set);
}

Subject read_and_check(const Candidate& candidate, bool is_in_set) {
  const Archive archive(candidate.file);
  packaging::WheelName name = archive.name();
  Metadata metadata = parse_metadata(archive.read_info("METADATA"));
  Subject wheel(candidate, std::move(name), std::move(metadata),
                scan_wheel(archive, {.hashes = true, .exports = true}));
  check_rehearsed_code(wheel);
  check_alone(archive, wheel);
  Strings hashes = std::exchange(wheel.scan.hashes, {});
  for (std::size_t i = 0; is_in_set && i < hashes.size(); ++i) {
    const binary::ZipMember& member = archive.zip().members()[i];
    if (!member.is_folder() && !hashes[i].empty())
      wheel.files.emplace(installed_path(member.name), std::move(hashes[i]));
  }
  return wheel;
}

std::string automatic_platform(const Scan& scan, const packaging::Platform& present, const std::string& floor,
                               Report& report) {
  std::set<std::string> machines;
  for (const Binary& one : scan.binaries) machines.insert(one.machines.begin(), one.machines.end());
  const std::string arch =
      machines.empty() || machines.contains(present.arch) ? present.arch : *machines.begin();
  const Strings levels = packaging::manylinux_levels(arch);
  if (levels.empty()) {
    report.refuse("machine",
                  arch.empty() ? "it has no Linux binaries to choose a platform tag by"
                               : "tebuild has no table of manylinux levels for " + arch,
                  "give the platform tag itself instead of auto");
  }
  // If no level allows the binaries, the checks of the newest say why.
  const std::string level = oldest_manylinux(scan, arch, floor);
  return fmt::format("manylinux_{}_{}", level.empty() ? levels.back() : level, arch);
}

/// Whether each of the new platform tags promises no more than an old one did.
bool follows_from(const std::string& new_tags, const std::string& old_tags) {
  const std::vector<packaging::Platform> old = packaging::platforms_of(old_tags);
  return std::ranges::all_of(packaging::platforms_of(new_tags), [&](const packaging::Platform& next) {
    return std::ranges::any_of(old, [&](const packaging::Platform& was) {
      if (was.tag == next.tag) return true;
      if (was.arch.empty() || was.arch != next.arch) return false;
      return next.kind == packaging::Platform::Kind::plain_linux ||
             (!was.glibc.empty() && !next.glibc.empty() &&
              packaging::compare_levels(was.glibc, next.glibc) <= 0);
    });
  });
}

/// Compares the binaries with whatever `name` newly promises, and settles the platform tag "auto".
void check_new_promises(const Archive& archive, const Metadata& metadata, const TagChange& change,
                        packaging::WheelName& name, Report& report) {
  const packaging::WheelName old = archive.name();
  const bool automatic = name.platform_tag == "auto";
  const bool new_platform = automatic || !follows_from(name.platform_tag, old.platform_tag);
  const bool new_python = name.python_tag != old.python_tag || name.abi_tag != old.abi_tag;
  const packaging::NameClaims claims = packaging::claims_of(name);
  const bool new_claims =
      claims != packaging::NameClaims{} && claims != packaging::claims_of({metadata.name, metadata.version});
  if (!new_platform && !new_python && !new_claims) return;

  const bool only_python = !new_platform && !new_claims;
  Scan scan = scan_wheel(archive, {.exports = new_python, .only_modules = only_python});
  if (!only_python) report.add(scan.findings);
  if (automatic) {
    name.platform_tag = automatic_platform(scan, packaging::platforms_of(old.platform_tag).front(),
                                           change.oldest_manylinux, report);
  }
  Subject wheel({archive.file(), {.waived = change.waived}}, name, metadata, std::move(scan));
  if (new_platform) {
    check_platforms(wheel);
    check_needed_libraries(wheel, {}, /*checks_requirements=*/false);
  }
  if (new_claims) check_claims(wheel);
  if (new_platform || new_python) {
    check_tags(wheel);
    check_extension_suffixes(archive, wheel);
  }
  if (new_python) check_python_abi(wheel);
  report.add(wheel.report.findings());
}

void refuse_or_warn(const Report& report, const TagChange& change) {
  Diagnostics findings = report.findings();
  Diagnostics errors;
  for (Diagnostic& finding : findings) {
    if (finding.severity == Severity::error && !change.force) {
      errors.push_back(std::move(finding));
    } else if (!model::is_waived(finding)) {
      log::warning("{}: {} [{}]", printable(finding.where.file), printable(finding.message), finding.rule);
    }
  }
  if (errors.empty()) return;
  errors.push_back({Severity::note, errors.back().where, "",
                    "nothing was written; `tebuild tag --force` writes it regardless"});
  throw FindingsError(std::move(errors));
}

/// Compares the files that tagging rewrites with RECORD. Their new hashes would hide any tampering.
void check_before_rewriting(const Archive& archive, Report& report) {
  std::map<std::string, std::string> hash_of;
  for (const char* name : {"METADATA", "WHEEL"})
    hash_of[archive.info_path(name)] = record_row("", archive.read_info(name)).hash;
  Strings hashes;
  for (const binary::ZipMember& member : archive.zip().members())
    hashes.push_back(hash_of.contains(member.name) ? hash_of.at(member.name) : "");
  check_record(archive, archive.read_record(), hashes, report);
}

}  // namespace

Diagnostics verify(const std::vector<Candidate>& wheels) {
  Diagnostics findings;
  Subjects set;
  for (const Candidate& candidate : wheels) {
    try {
      set.push_back(read_and_check(candidate, wheels.size() > 1));
    } catch (const FindingsError& error) {
      append(findings, error.findings());
    }
  }
  for (Subject& wheel : set) {
    check_in_set(wheel, set);
    append(findings, wheel.report.findings());
  }
  return findings;
}

fs::path checked_tag(const fs::path& input, const TagChange& change, const fs::path& folder) {
  const Archive archive(input);
  const packaging::WheelName old = archive.name();
  const Metadata metadata = parse_metadata(archive.read_info("METADATA"));
  packaging::WheelName name = tagged_name(old, metadata, change);
  Report report(input, change.waived);
  check_identity({change.name.empty() ? old.name : metadata.name, old.version}, metadata, report);
  check_before_rewriting(archive, report);
  if (change.checks_binaries) check_new_promises(archive, metadata, change, name, report);
  refuse_or_warn(report, change);
  return write_tagged(archive, name, change, folder);
}

}  // namespace tebuild::verify
