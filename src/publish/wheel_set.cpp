#include "tebuild/publish/wheel_set.hpp"

#include <algorithm>
#include <map>

#include "tebuild/base/log.hpp"
#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/publish/as_asked.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/gpu_tests.hpp"
#include "tebuild/publish/old_versions.hpp"
#include "tebuild/publish/one_commit.hpp"
#include "tebuild/publish/published_name.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/verify/verify.hpp"

namespace tebuild::publish {
namespace {

std::string how_to_build(const model::Target& target) {
  return "build it with `" + shell_words({"tebuild", "wheel", "--id", target.id}) + "`";
}

void check_against_manifest(const model::Project& project, const BuiltWheel& built, Diagnostics& findings) {
  const model::Manifest& manifest = built.manifest;
  const auto report = [&](const char* rule, const std::string& message) {
    findings.push_back(
        finding(Severity::error, built.file.string(), rule, message, how_to_build(built.target)));
  };
  if (manifest.id != built.target.id) {
    report("stale-wheel", fmt::format("this was built for {}, not for {}", manifest.id, built.target.id));
  } else if (!fs::is_regular_file(built.file)) {
    report("missing-wheel", "the manifest names this file, but it is not there");
  } else if (fs::file_size(built.file) != manifest.size ||
             sys::sha256_of_file(built.file) != manifest.sha256) {
    report("changed-wheel", "the file has changed since it was built: its manifest has another SHA-256");
  } else if (const std::string name = published_name(project, built.target, manifest.version, &manifest);
             name != manifest.asset) {
    report("stale-wheel",
           fmt::format("it was built as {}, but the release file says {}", manifest.asset, name));
  } else if (const model::Quantity& limit = built.target.recipe->shipping.max_size;
             limit.value > 0 && manifest.size > limit.value) {
    report("stale-wheel",
           fmt::format("it is {}, and `max_size` is now {}", human_size(manifest.size), limit.text));
  }
  if (const model::DebugSymbols& symbols = manifest.debug_symbols; !symbols.file.empty()) {
    const fs::path archive = built.file.parent_path() / symbols.file;
    if (!fs::is_regular_file(archive) || sys::sha256_of_file(archive) != symbols.sha256)
      report("changed-wheel",
             fmt::format("its debug symbols, {}, are missing or have changed", symbols.file));
  }
  for (const model::Check& check : manifest.checks) {
    const bool is_sdists = check.name == "sdist-build";
    if (check.result == model::CheckResult::passed || (check.name != "smoke-test" && !is_sdists)) continue;
    findings.push_back(
        finding(Severity::warning, built.file.string(), "untested-wheel",
                fmt::format("{} was {}: {}", is_sdists ? "the build from it" : "its smoke test", check.result,
                            check.detail)));
  }
}

void check_one_version(const std::vector<BuiltWheel>& all, Diagnostics& findings) {
  for (const BuiltWheel& built : all) {
    if (built.manifest.version == all.front().manifest.version) continue;
    findings.push_back(finding(Severity::error, built.file.string(), "mixed-versions",
                               fmt::format("this is version {}, but {} is {}", built.manifest.version,
                                           all.front().target.id, all.front().manifest.version),
                               "build the one that is out of date again"));
  }
}

void check_one_source(const std::vector<BuiltWheel>& all, Severity severity, Diagnostics& findings) {
  std::map<Strings, const BuiltWheel*> first_from;
  for (const BuiltWheel& built : all) {
    model::Variables source = built.manifest.source;
    // Wheels may rightly come from different places, such as a checkout and an sdist.
    const model::Template& own = built.target.recipe->source;
    const Strings place = {own.text(), own.placeholders().empty() ? "" : built.target.id, source["origin"],
                           source["revision"].empty() ? "" : "git"};
    const BuiltWheel& first = *first_from.emplace(place, &built).first->second;
    if (value_or_empty(first.manifest.source, "digest") == source["digest"]) continue;
    std::string message = "this was built from another state of the source than " + first.target.id;
    if (commit_of(built.manifest) != commit_of(first.manifest))
      message += fmt::format(": commit {}, not {}", commit_of(built.manifest), commit_of(first.manifest));
    findings.push_back(finding(severity, built.file.string(), "mixed-sources", message,
                               "run `tebuild wheel` again: it rebuilds what is out of date"));
  }
}

Diagnostics verify_wheels(const matrix::ReleaseMatrix& release, const std::vector<BuiltWheel>& all) {
  std::vector<verify::Candidate> candidates;
  for (const BuiltWheel& built : all) {
    if (built.target.recipe->kind == model::WheelKind::sdist) continue;
    candidates.push_back({built.file, built.is_external ? verify::Expectation{.prebuilt = true}
                                                        : verify::expectation_of(built.target)});
    candidates.back().expected.has_core =
        !std::ranges::all_of(needed_by(release, built.target), &model::Target::is_companion);
  }
  log::info("verifying {}", counted(candidates.size(), "wheel"));
  return verify::verify(candidates);
}

}  // namespace

std::string value_or_empty(const model::Variables& values, const std::string& key) {
  const auto found = values.find(key);
  return found == values.end() ? "" : found->second;
}

std::vector<model::Target> promised_targets(const matrix::ReleaseMatrix& release) {
  std::vector<model::Target> promised;
  for (const model::Target& target : release.targets) {
    if (!target.recipe) {
      throw Error(release.file.string() + " has no `wheels:`, so it promises nothing",
                  "add a `wheels:` section");
    }
    if (target.recipe->prebuilt.empty() && !target.recipe->publish_to.empty()) promised.push_back(target);
  }
  if (promised.empty()) {
    throw Error("every selected wheel is prebuilt or has an empty `publish_to`, so none is published");
  }
  return promised;
}

std::vector<model::Target> needed_by(const matrix::ReleaseMatrix& release, const model::Target& target) {
  std::vector<model::Target> needed;
  for (const std::string& id : target.needs) {
    const auto found = std::ranges::find(release.universe, id, &model::Target::id);
    if (found != release.universe.end()) needed.push_back(*found);
  }
  return needed;
}

Diagnostic missing_target(const model::Target& target, const fs::path& folder, bool allowed) {
  const bool failed = fs::exists(folder / "build.log");
  const bool rehearsed = fs::exists(folder / model::rehearsal_folder_name);
  return finding(
      allowed ? Severity::warning : Severity::error, folder.string(), "missing-wheel",
      target.id + (failed      ? " failed to build: see build.log in its folder"
                   : rehearsed ? " was only rehearsed"
                               : " was not built"),
      how_to_build(target) + (allowed ? "" : ", repeat the build's --only, or pass --allow-incomplete"));
}

WheelSet read_wheel_set(const matrix::ReleaseMatrix& release, const WheelSetOptions& options) {
  WheelSet set;
  Diagnostics findings;
  for (const model::Target& target : promised_targets(release)) {
    const fs::path path = fs::path(options.folder) / target.id / model::manifest_file_name;
    if (!fs::exists(path)) {
      findings.push_back(missing_target(target, path.parent_path(), options.allow_incomplete));
      set.missing.push_back(target.id);
      continue;
    }
    const model::Manifest manifest = model::parse_manifest(sys::read_file(path), path.string());
    if (manifest.rehearsal) {
      findings.push_back(finding(Severity::error, path.string(), "rehearsed",
                                 "this is the output of a rehearsal", how_to_build(target)));
    }
    set.wheels.push_back({target, manifest, path.parent_path() / manifest.file});
    add_passed_tests(set.wheels.back());
  }
  check_one_source(set.wheels, options.allow_mismatch ? Severity::warning : Severity::error, findings);
  for (const std::string& folder : options.extra) {
    for (BuiltWheel& wheel : read_external_wheels(folder, set.wheels)) set.wheels.push_back(std::move(wheel));
  }
  check_one_version(set.wheels, findings);
  stop_on_errors(findings);
  if (set.wheels.empty()) {
    throw Error(options.folder + " contains none of the release's wheels",
                "run `tebuild wheel` first, or name its output folder with --dir");
  }
  set.keep = versions_to_keep(release, set, options.keep);
  return set;
}

void verify_wheel_set(const matrix::ReleaseMatrix& release, const WheelSet& set, Severity mismatch) {
  Diagnostics findings = check_built_as_asked(release, set, mismatch);
  append(findings, check_required_tests(release.project, set));
  for (const BuiltWheel& built : set.wheels) {
    if (!built.is_external && !built.is_published) check_against_manifest(release.project, built, findings);
  }
  stop_on_errors(findings);
  const Diagnostics verified = verify_wheels(release, set.wheels);
  findings = verified;
  for (const BuiltWheel& built : set.wheels) {
    for (Diagnostic kept : built.manifest.findings) {
      kept.where.file = built.file.string();
      const auto repeats = [&](const Diagnostic& now) {
        return now.rule == kept.rule && now.where.file == kept.where.file;
      };
      if (std::ranges::none_of(verified, repeats) &&
          !model::waives(built.target.recipe->waive, kept.rule, {}))
        findings.push_back(kept);
    }
  }
  stop_on_errors(findings);
}

}  // namespace tebuild::publish
