#include <fmt/core.h>

#include "tebuild/base/log.hpp"
#include "tebuild/lint/validate.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/publish/as_asked.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/pypi/checks.hpp"
#include "tebuild/publish/pypi/pypi_destination.hpp"
#include "tebuild/publish/release_tag.hpp"

namespace tebuild::publish {
namespace {

PackageIndex index_for(const Assignment& job) {
  return {job.release.expansion->file->pypi, job.request.index_url};
}

/// An axis may be empty until --set fills it, so the file by itself may have no rows.
matrix::ReleaseMatrix as_written(const PublishRequest& request) {
  const auto expansion = std::make_shared<const matrix::Expansion>(
      matrix::expand_leniently(request.file, config::read_release_bytes(request.file), {}));
  return {request.file, expansion->file->project, {}, expansion->targets(), {}, expansion};
}

void require_installer_assets(const matrix::ReleaseMatrix& whole, const PublishRequest& request,
                              const BuiltWheel& sdist) {
  std::vector<model::Target> downloaded = going_to(model::PublishTo::github, whole);
  std::erase_if(downloaded, [&](const model::Target& target) {
    return target.is_companion() ||
           (!target.recipe->package.empty() && packaging::normalize_name(package_of(whole.project, target)) !=
                                                   packaging::normalize_name(sdist.manifest.package));
  });
  if (downloaded.empty()) return;
  Diagnostics findings = audit_github({request, whole, downloaded}, sdist.manifest.version).findings;
  if (!has_errors(findings)) return;
  findings.push_back(
      finding(Severity::error, sdist.file.string(), "assets-first",
              "its installer downloads release assets, so nothing goes to PyPI before they are there",
              "run `tebuild publish --to github` first, with --create for a draft"));
  stop_on_errors(findings);
}

void preflight_pypi(const Assignment& job, const std::string& version, PublishedFiles& published) {
  Diagnostics findings = lint::check_for_pypi(job.release, job.targets);
  if (contains(version, "+")) {
    findings.push_back(finding(Severity::error, "", "pypi-version",
                               "PyPI refuses the local version " + version,
                               "use a version without +, or pass --to github"));
  }
  stop_on_errors(std::exchange(findings, {}));
  PackageIndex index = index_for(job);
  const matrix::ReleaseMatrix written = as_written(job.request);
  std::set<std::string> growing;
  for (const model::Target& target : job.targets) {
    const std::string package = package_of(written.project, target);
    if (const ListedFile* file = index.find_for(target, package, version)) {
      log::info("{} already has {}, which can never be replaced", index.label(), printable(file->name));
      if (!file->yanked) published.note(target.id, model::PublishTo::pypi, file->url, file->sha256);
      continue;
    }
    append(findings, check_all_gpus(written, target));
    if (growing.insert(package).second) append(findings, check_open_for_uploads(index, package, version));
  }
  append(findings, check_new_packages(index, growing));
  stop_on_errors(findings);
  log::info("{} can take the {}", index.label(), counted(job.targets.size(), "file"));
}

std::unique_ptr<Destination> open_pypi(const Assignment& job, const WheelSet& /*set*/) {
  const PublishRequest& request = job.request;
  matrix::Selection everything = request.selection;
  everything.wheels = everything.only = everything.ids = {};
  const matrix::ReleaseMatrix whole = matrix::load_release(request.file, everything);
  const PypiOptions options{
      job.release.expansion->file->pypi.file_limit, going_to(model::PublishTo::pypi, whole),
      as_written(request), request.stage,
      [whole, &request](const BuiltWheel& sdist) { require_installer_assets(whole, request, sdist); }};
  return std::make_unique<PypiDestination>(job.release.project, index_for(job), options);
}

std::string audit_file(const matrix::ReleaseMatrix& release, PackageIndex& index, const model::Target& target,
                       const ListedFile& file, Audit& audit) {
  const auto report = [&](const char* rule, const std::string& message) {
    audit.findings.push_back(finding(Severity::error, index.label(), rule, file.name + " " + message));
  };
  if (file.yanked) {
    report("yanked-file", "is yanked, so installers take it only where its version is pinned");
    return "yanked";
  }
  if (const int status = index.status_of(file); status != 200) {
    report("asset-address", fmt::format("answers HTTP {}", status));
    return "unreachable";
  }
  const auto build = audit.pypi_builds.find(file.name);
  if (build == audit.pypi_builds.end()) return "present";
  if (build->second.sha256 != index.sha256_of(file)) {
    report("asset-checksum", "is not the file that the release's manifest describes");
    return "changed";
  }
  return is_published_as_asked(release, target, build->second, index.label(), audit.findings) ? "present"
                                                                                              : "outdated";
}

/// Where the release file does not name the package, its recorded build does.
std::string package_on_pypi(const model::Project& project, const model::Target& target,
                            const std::map<std::string, model::Manifest>& builds) {
  for (const auto& [name, build] : builds) {
    if (build.id == target.id && target.recipe->package.empty()) return build.package;
  }
  return package_of(project, target);
}

void audit_pypi(const Assignment& job, Audit& audit) {
  const auto& [request, release, targets] = job;
  if (audit.version.empty()) {
    const std::string& tag = request.policy.tag;
    audit.version =
        request.version.empty() ? version_of_release(release.project, tag).version : request.version;
    require_tag(release.project, tag, audit.version, "--project-version or the source");
  }
  PackageIndex index = index_for(job);
  for (const model::Target& target : targets) {
    const std::string package = package_on_pypi(release.project, target, audit.pypi_builds);
    if (const ListedFile* file = index.find_for(target, package, audit.version)) {
      audit.table.rows.push_back(
          {target.id, file->name, audit_file(release, index, target, *file, audit) + " on PyPI"});
      continue;
    }
    const std::string wanted = package + "==" + audit.version;
    audit.table.rows.push_back({target.id, wanted, "missing on PyPI"});
    audit.findings.push_back(finding(Severity::error, index.label(), "missing-asset",
                                     fmt::format("{} is missing for {}", wanted, target.id),
                                     "build " + target.id + " and run `tebuild publish` again"));
  }
}

void survey_pypi(const Assignment& job, const std::string& version, Holdings& holdings) {
  PackageIndex index = index_for(job);
  for (const model::Target& target : job.targets) {
    const std::string package = package_on_pypi(job.release.project, target, holdings.forwarded);
    Holding& holding = holdings.at[model::PublishTo::pypi][target.id];
    for (const Diagnostic& found : check_open_for_uploads(index, package, version)) {
      if (found.severity == Severity::error) holding.closed = found.message;
    }
    const ListedFile* file = index.find_for(target, package, version);
    if (file == nullptr) continue;
    holding.copy = PublishedCopy{file->name, file->url, file->sha256};
    const auto build = holdings.forwarded.find(file->name);
    if (build != holdings.forwarded.end() && build->second.sha256 == file->sha256)
      holding.copy->build = build->second;
  }
}

}  // namespace

const DestinationKind pypi = {model::PublishTo::pypi, preflight_pypi, open_pypi, audit_pypi, survey_pypi};

}  // namespace tebuild::publish
