#include "tebuild/wheel/verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "tebuild/sys/signals.hpp"
#include "tebuild/wheel/checks.hpp"

namespace tebuild::wheel {
namespace {

constexpr std::size_t most_findings_of_a_rule = 100;

/// Runs checks that a damaged wheel may cut short, so that the others still run.
void attempt(Report& report, const std::function<void()>& checks) {
  try {
    checks();
  } catch (const FindingsError& error) {
    report.add(error.findings());
  }
}

void check_alone(const Archive& archive, Subject& wheel) {
  const Expectation& expected = wheel.candidate->expected;
  Report& report = wheel.report;
  report.add(wheel.contents.findings);
  attempt(report, [&] { check_record(archive, archive.read_record(), wheel.contents.hashes, report); });
  check_identity(wheel.name, wheel.metadata, report);
  if (!expected.has_asset_name) check_local_version(wheel.name, wheel.metadata, report);
  attempt(report, [&] { check_layout(archive, wheel.name, wheel.metadata, report); });
  check_extension_suffixes(archive, wheel.name, report);
  check_claims(wheel.contents, wheel.name, expected, report);
  check_bundled_drivers(archive, wheel.contents, report);
  check_rpaths(wheel.contents, expected.prebuilt ? Severity::warning : Severity::error, report);
}

void check_target_platform(Subject& wheel) {
  const Expectation& expected = wheel.candidate->expected;
  const std::vector<Platform> platforms = platforms_of(wheel.name.platform_tag);
  if (!expected.arch.empty() && std::ranges::none_of(platforms, [&](const Platform& platform) {
        return platform.arch == expected.arch || platform.kind == Platform::Kind::any;
      })) {
    wheel.report.error(
        "machine",
        fmt::format("it is tagged {}, and its target is {}", wheel.name.platform_tag, expected.arch),
        "build it for " + expected.arch);
  }
  if (expected.manylinux.empty()) return;
  if (std::ranges::none_of(platforms, [&](const Platform& platform) {
        return !platform.glibc.empty() && numbers_of(platform.glibc) <= numbers_of(expected.manylinux);
      })) {
    check_ceiling(wheel.contents, expected.manylinux,
                  "the ceiling manylinux_" + replace_all(expected.manylinux, ".", "_"), wheel.report);
  }
}

void check_in_set(Subject& wheel, const Subjects& set) {
  const std::vector<const Subject*> neighbours = neighbours_of(wheel, set);
  Surroundings surroundings{{}, own_requirements(wheel.metadata)};
  for (const Subject* other : neighbours) {
    surroundings.libraries.merge(other->contents.libraries());
    std::erase(surroundings.unseen_requirements, model::normalize_name(other->name.name));
  }
  if (wheel.candidate->expected.has_core && neighbours.empty())
    surroundings.unseen_requirements.emplace_back("core");
  check_platforms(wheel.contents, wheel.name.platform_tag, surroundings, wheel.report);
  check_target_platform(wheel);

  std::vector<const Subject*> cores = check_imports(wheel, set);
  check_versions(wheel, set, cores);
  // An extension that opens its core at run time shows no link to it.
  if (cores.empty()) {
    std::ranges::copy_if(neighbours, std::back_inserter(cores), [](const Subject* other) {
      return !is_external(*other) && !other->contents.gpu_code().targets.empty();
    });
  }
  check_sm(wheel, cores);
}

void append_shortened(Diagnostics& all, const Diagnostics& of_one_wheel) {
  std::map<std::pair<std::string, Severity>, std::size_t> counts;
  for (const Diagnostic& finding : of_one_wheel) {
    if (++counts[{finding.rule, finding.severity}] <= most_findings_of_a_rule) all.push_back(finding);
  }
  for (const auto& [kind, count] : counts) {
    if (count <= most_findings_of_a_rule) continue;
    all.push_back({kind.second, of_one_wheel.front().where, kind.first,
                   fmt::format("{} more findings of this kind", count - most_findings_of_a_rule)});
  }
}

}  // namespace

Diagnostics verify(const std::vector<Candidate>& wheels) {
  Diagnostics findings;
  Subjects set;
  for (const Candidate& candidate : wheels) {
    try {
      const Archive archive(candidate.file);
      Subject wheel{&candidate, archive.name(), parse_metadata(archive.read_info("METADATA")),
                    scan(archive, {.hashes = true, .symbols = wheels.size() > 1}), Report(candidate.file)};
      check_alone(archive, wheel);
      wheel.contents.hashes = {};
      set.push_back(std::move(wheel));
    } catch (const FindingsError& error) {
      append_shortened(findings, error.findings());
    }
  }
  for (Subject& wheel : set) {
    sys::throw_if_interrupted();
    check_in_set(wheel, set);
    append_shortened(findings, wheel.report.findings());
  }
  return findings;
}

}  // namespace tebuild::wheel
