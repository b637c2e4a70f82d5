#include <fmt/core.h>

#include <cstdlib>

#include "tebuild/packaging/version.hpp"
#include "tebuild/publish/as_asked.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/github/release_state.hpp"
#include "tebuild/publish/published_name.hpp"
#include "tebuild/publish/release_tag.hpp"

namespace tebuild::publish {
namespace {

source::SourceVersion released_version(const model::Project& project, const std::string& tag,
                                       const std::string& stated, const github::Assets& assets,
                                       const ReleaseRecords& records) {
  if (!stated.empty()) return {stated, "--project-version"};
  std::string newest;  // a rolling release has several
  for (const auto& [name, manifest] : records.manifests) {
    if (std::is_gt(packaging::compare_versions(manifest.version, newest))) newest = manifest.version;
  }
  if (!newest.empty()) return {newest, manifest_asset};
  source::SourceVersion found = version_of_release(project, tag);
  for (const github::Asset& asset : found.certain ? github::Assets() : assets) {
    const std::string version = version_in_file_name(asset.name);
    if (asset.name.ends_with(".whl") && is_same_version(version, found.version)) return {version, asset.name};
  }
  return found;
}

class ReleaseAuditor {
 public:
  ReleaseAuditor(const Assignment& job, const std::string& version)
      : release_(job.release),
        repository_(repository_for(job.request, release_.project)),
        state_(read_release_state(repository_, job.request.policy.tag, false)),
        records_(read_records(repository_, state_.assets)) {
    const std::string& tag = job.request.policy.tag;
    const source::SourceVersion found =
        released_version(release_.project, tag, version, state_.assets, records_);
    require_tag(release_.project, tag, found.version, found.origin);
    result_.version = found.version;
    result_.pypi_builds = records_.on_pypi;
  }

  Audit run(const std::vector<model::Target>& targets) {
    if (state_.release->draft) {
      report(Severity::error, "draft-release", "this is a draft, which installers cannot see",
             "run `tebuild publish --create`");
    } else if (repository_.is_private()) {
      report(Severity::warning, "private-release", "the repository is private: installers need a token");
    } else {
      is_public_ = true;
    }
    for (const model::Target& target : targets) {
      const std::string name = expected_name(target);
      result_.table.rows.push_back({target.id, name, check_asset(target, name)});
    }
    return result_;
  }

 private:
  void report(Severity severity, const char* rule, const std::string& message, const std::string& fix = {}) {
    result_.findings.push_back(finding(severity, state_.label, rule, message, fix));
  }

  std::string expected_name(const model::Target& target) const {
    const model::Manifest* build = nullptr;
    for (const auto& [name, manifest] : records_.manifests) {
      if (manifest.id == target.id && manifest.version == result_.version) build = &manifest;
    }
    std::string name = published_name(release_.project, target, result_.version, build);
    if (github::find_asset(state_.assets, name) != nullptr) return name;

    // A build may earn an older manylinux than the recipe's ceiling, which serves every installer too.
    const std::string prefix = "manylinux_2_";
    const std::size_t at = name.rfind(prefix);
    if (at == std::string::npos) return name;
    const long ceiling = std::strtol(&name[at + prefix.size()], nullptr, 10);
    for (long minor = ceiling; minor >= 17; --minor) {
      std::string older = replace_all(name, prefix + std::to_string(ceiling), prefix + std::to_string(minor));
      if (github::find_asset(state_.assets, older) != nullptr) return older;
    }
    return name;
  }

  std::string check_asset(const model::Target& target, const std::string& name) {
    const std::string fix = "build " + target.id + " and run `tebuild publish` again";
    const github::Asset* asset = github::find_asset(state_.assets, name);
    if (asset == nullptr || !asset->whole) {
      const char* state = asset == nullptr ? "missing" : "half-uploaded";
      report(Severity::error, "missing-asset", fmt::format("{} is {}{}", name, state, lookalike_of(name)),
             fix);
      return state;
    }
    const auto listed = records_.checksums.find(name);
    if (listed == records_.checksums.end()) {
      report(Severity::warning, "asset-checksum", fmt::format("{} does not list {}", checksums_asset, name));
    } else if (listed->second != repository_.sha256_of(*asset)) {
      report(Severity::error, "asset-checksum", fmt::format("{} is not what {} says", name, checksums_asset),
             fix);
      return "changed";
    }
    if (const int status = is_public_ ? repository_.public_status(*asset) : 200; status != 200) {
      report(Severity::error, "asset-address", fmt::format("{} answers HTTP {}", asset->download_url, status),
             fix);
      return "unreachable";
    }
    const auto build = records_.manifests.find(name);
    if (build != records_.manifests.end()) check_debug_symbols(build->second.debug_symbols, fix);
    const bool is_current =
        build == records_.manifests.end() ||
        is_published_as_asked(release_, target, build->second, state_.label, result_.findings);
    return is_current ? "present" : "outdated";
  }

  /// No installer needs them, so their loss is only a warning.
  void check_debug_symbols(const model::DebugSymbols& symbols, const std::string& fix) {
    if (symbols.file.empty()) return;
    const github::Asset* asset = github::find_asset(state_.assets, symbols.file);
    if (asset == nullptr || !repository_.matches(*asset, {symbols.file, {}, symbols.size, symbols.sha256}))
      report(Severity::warning, "missing-asset", symbols.file + " is missing, or is not the wheel's", fix);
  }

  /// What becomes of a name whose `+` was uploaded unescaped.
  std::string lookalike_of(const std::string& name) const {
    const std::string rewritten = replace_all(name, "+", ".");
    if (rewritten == name || github::find_asset(state_.assets, rewritten) == nullptr) return {};
    return "; the release has " + rewritten + ", whose + was not sent as %2B";
  }

  const matrix::ReleaseMatrix& release_;
  github::Repository repository_;
  ReleaseState state_;
  ReleaseRecords records_;
  bool is_public_ = false;
  Audit result_;
};

}  // namespace

Audit audit_github(const Assignment& job, const std::string& version) {
  return ReleaseAuditor(job, version).run(job.targets);
}

}  // namespace tebuild::publish
