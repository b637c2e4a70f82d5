#include "tebuild/verify/verify.hpp"

#include <fmt/core.h>

#include <functional>
#include <utility>

#include "tebuild/verify/rules.hpp"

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
  check_search_paths(wheel);
  check_exports(wheel);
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
  check_needed_libraries(wheel, linkage);
  check_library_paths(wheel, linkage);
  check_imports(wheel, linkage);
  check_framework_version(wheel, linkage);
  check_versions(wheel, set, linkage);
  check_file_conflicts(wheel, linkage);
  check_gpu_code(wheel, linkage);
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

}  // namespace tebuild::verify
