#include "tebuild/publish/pypi/checks.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <tuple>

#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/plan.hpp"
#include "tebuild/publish/published_name.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::publish {
namespace {

constexpr std::time_t days_open = 14;
constexpr std::uint64_t default_project_limit = std::uint64_t{10} << 30;

/// In the form of `upload-time`, which sorts as text.
std::string days_ago(std::time_t days) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(std::time(nullptr) - days * 24 * 60 * 60));
}

}  // namespace

std::string package_of(const model::Project& project, const model::Target& target) {
  return model::placeholder(project, target, "package").value_or("");
}

Diagnostics check_open_for_uploads(PackageIndex& index, const std::string& package,
                                   const std::string& version) {
  Diagnostics findings;
  const std::string cutoff = days_ago(days_open);
  std::string first_upload = cutoff;
  std::uint64_t total = 0;
  for (const ListedFile& file : index.files(package)) {
    total += file.size;
    if (!file.upload_time.empty() && is_same_version(version_in_file_name(file.name), version))
      first_upload = std::min(first_upload, file.upload_time);
  }
  if (first_upload < cutoff) {
    findings.push_back(
        finding(index.is_warehouse() ? Severity::error : Severity::warning, index.label(), "pypi-closed",
                fmt::format("{} {} was released on {}, and PyPI takes no new file after {} days", package,
                            version, first_upload.substr(0, 10), days_open),
                "release a new version, or pass --to github"));
  }
  if (index.is_warehouse() && total > default_project_limit / 10 * 9) {
    findings.push_back(
        finding(Severity::warning, index.label(), "pypi-size",
                fmt::format("the files of {} take {}, and PyPI's default limit for a project is 10 GiB",
                            package, human_size(total))));
  }
  return findings;
}

Diagnostics check_new_packages(PackageIndex& index, const std::set<std::string>& packages) {
  if (!index.is_warehouse() || !sys::environment("TWINE_PASSWORD").empty()) return {};
  std::set<std::string> names;
  for (const std::string& package : packages) {
    if (!index.knows(package)) names.insert(packaging::normalize_name(package, '-'));
  }
  if (names.size() < 2) return {};
  // Outside a workflow, twine may yet find a token in its own settings.
  return {finding(
      sys::environment("GITHUB_ACTIONS") == "true" ? Severity::error : Severity::warning, index.label(),
      "pypi-new-projects",
      fmt::format("{} are new to PyPI, which allows one pending trusted publisher for each repository, "
                  "workflow and environment, so only the first could be uploaded",
                  join({names.begin(), names.end()}, ", ")),
      "create the projects first, by uploading an earlier version of each with a token, and add the "
      "trusted publisher to each; or publish this release by hand, with TWINE_PASSWORD set")};
}

Diagnostics check_all_gpus(const matrix::ReleaseMatrix& as_written, const model::Target& target) {
  const auto file_of = [&](const model::Target& row) {
    return std::tuple(row.recipe->name, package_of(as_written.project, row), row.values.get("arch"),
                      packaging::major_version(row.cuda()));
  };
  // Of an extension's rows, that of the same Python has the same file. A new Python is held to the others.
  std::vector<const model::Target*> rows;
  for (const model::Target& row : as_written.universe) {
    if (row.recipe && row.recipe->goes_to(model::PublishTo::pypi) && file_of(row) == file_of(target))
      rows.push_back(&row);
  }
  const auto has_other_python = [&](const model::Target* row) { return row->python() != target.python(); };
  if (!std::ranges::all_of(rows, has_other_python)) std::erase_if(rows, has_other_python);
  std::string lost;
  for (const model::Target* row : rows) {
    lost = gpus_only_in(row->values.variables(), target.values.variables());
    if (lost.empty()) return {};
  }
  if (lost.empty()) return {};
  return {finding(
      Severity::error, target.id, "fewer-gpus",
      fmt::format("it has no code for sm {}, which the release file lists, and PyPI never takes its file "
                  "name again",
                  lost),
      "build it without that --set or profile, change `sm` in the file itself, or pass --to github")};
}

}  // namespace tebuild::publish
