#include "tebuild/upstream/settler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/model/own_files.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/source/git.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/upstream/indexes.hpp"

namespace tebuild::upstream {
namespace {

std::string text_of(const std::string* option) { return option == nullptr ? "" : *option; }

/// A local version drops the leading zeros of a number, so such a hash grows until it has a letter.
std::string short_hash(const std::string& commit) {
  constexpr std::size_t usual = 7;
  const std::size_t letter = std::min(commit.find_first_not_of("0123456789"), commit.size());
  return commit.substr(0, commit.starts_with('0') ? std::max(usual, letter + 1) : usual);
}

model::Variables values_of_newest(const std::vector<model::Manifest>& builds) {
  model::Variables values;
  for (const model::Manifest& build : builds) {
    const model::Lookup names = model::lookup_in(build.names);
    if (const std::string date = names("date").value_or(""); date >= values["date"]) {
      values["date"] = date;
      if (names("commit")) values["commit"] = *names("commit");
    }
    const model::Tuple row({build.row.begin(), build.row.end()});
    const std::string& torch = row.get(model::default_framework().name);
    std::string& newest = values[model::nightly_key(row)];
    if (model::is_dev_version(torch) && std::is_gt(packaging::compare_versions(torch, newest)))
      newest = torch;
  }
  return values;
}

std::string describe_needs(const std::vector<model::Target>& rows) {
  Strings needs;
  for (const model::Target& row : rows) {
    const std::string need(trim(row.values.get("python") + " " + row.values.get("arch")));
    if (!need.empty() && !contains(needs, need)) needs.push_back(need);
  }
  return needs.empty() ? "" : " for all of " + listed(needs);
}

class LiveSettler : public matrix::Settler {
 public:
  explicit LiveSettler(SettlerInputs inputs) : inputs_(std::move(inputs)) {}

  std::string known(const std::string& name) override {
    if (const auto builds = std::exchange(inputs_.builds, nullptr)) values_ = values_of_newest(builds());
    return values_[name];
  }

  std::string commit(const model::Project& project) override {
    const std::string given = text_of(inputs_.source);
    const std::string ref = text_of(inputs_.ref).empty() ? "HEAD" : *inputs_.ref;
    fs::path folder = given.empty() ? project.folder / project.source : fs::path(given);
    if (!fs::is_directory(folder))
      folder = project.folder;  // An sdist has no commit, but its release file has.
    const sys::ProcessResult found =
        source::run_git(folder, {"rev-parse", "--quiet", "--verify", "--end-of-options", ref + "^{commit}"});
    if (!found.ok()) {
      throw Error(fmt::format("{{commit}} has no value, since git finds no {} in {}", printable(ref),
                              printable(folder.lexically_normal().string())),
                  "build from a git checkout that has a commit, or pass --settled commit=HASH");
    }
    return values_["commit"] = short_hash(std::string(trim(found.out)));
  }

  std::string newest_nightly(const std::vector<model::Target>& rows) override {
    const std::string& package = model::default_framework().name;
    const std::string option =
        inputs_.torch_index == nullptr ? sys::environment("TEBUILD_TORCH_INDEX") : *inputs_.torch_index;
    const auto has_own_index = [](const model::Target& row) {
      return row.recipe && !row.recipe->torch_index.empty();
    };
    const auto own = std::ranges::find_if(rows, has_own_index);
    const Strings indexes = model::nightly_indexes(own == rows.end() ? rows.front() : *own, option);
    // As for uv, the first index that has the package is the only one.
    for (const std::string& index : indexes) {
      const std::optional<Builds> builds = read_builds(index, package, true);
      if (!builds) continue;
      const std::string version = newest_for(rows, *builds);
      if (version.empty()) refuse(index, describe_needs(rows));
      log::info("the newest nightly of {} is {}", model::nightly_key(rows.front().values), version);
      return values_[model::nightly_key(rows.front().values)] = version;
    }
    refuse(indexes.front(), "");
  }

 private:
  /// PyTorch uploads a night's wheels over hours, and some nights fail for one platform.
  static std::string newest_for(const std::vector<model::Target>& rows, Builds builds) {
    const std::string cuda =
        rows.front().cuda().empty() ? "cpu" : packaging::minor_version(rows.front().cuda());
    std::erase_if(builds, [&](const Build& build) {
      return !model::is_dev_version(build.version) || (!build.cuda.empty() && build.cuda != cuda);
    });
    std::map<packaging::Version, Builds, std::greater<>> by_version;
    for (const Build& build : builds)
      by_version[packaging::parse_version(build.version).value()].push_back(build);
    for (const auto& [version, files] : by_version) {
      const auto has_file = [&of_day = files](const model::Target& row) {
        return std::ranges::any_of(of_day, [&](const Build& build) { return build.suits(row.values); });
      };
      if (std::ranges::all_of(rows, has_file)) return files.front().version;
    }
    return "";
  }

  [[noreturn]] static void refuse(const std::string& index, const std::string& needs) {
    throw Error(
        fmt::format("{} has no nightly of {}{}", shown_url(index), model::default_framework().name, needs),
        "give `nightly` only to a CUDA, Python and arch that PyTorch builds each night, or name "
        "another index with `torch_index`");
  }

  SettlerInputs inputs_;
  model::Variables values_;
};

}  // namespace

std::shared_ptr<matrix::Settler> make_settler(SettlerInputs inputs) {
  return std::make_shared<LiveSettler>(std::move(inputs));
}

std::vector<model::Manifest> builds_in(const fs::path& folder) {
  std::multimap<fs::file_time_type, model::Manifest> by_time;
  std::error_code absent;
  for (const fs::directory_entry& row : fs::directory_iterator(folder, absent)) {
    if (std::optional<model::Manifest> manifest = model::manifest_in(row))
      by_time.emplace(fs::last_write_time(row.path() / model::manifest_file_name), std::move(*manifest));
  }
  std::vector<model::Manifest> builds;
  for (auto& [time, manifest] : by_time) builds.push_back(std::move(manifest));
  return builds;
}

}  // namespace tebuild::upstream
