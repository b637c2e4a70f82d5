#include "tebuild/upstream/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/wheel/requires_dist.hpp"

namespace tebuild::upstream {
namespace {

const Addition& signs() {
  static const Addition table = Addition::parse(embedded_file("data/upstream.json"));
  return table;
}

Builds final_releases(Builds builds) {
  std::erase_if(builds, [](const Build& build) { return !packaging::is_dotted_number(build.version); });
  return builds;
}

/// The CUDA that a framework's wheel requires on its own platform, or "cpu".
std::string required_cuda(const Build& build) {
  const model::Variables platform = {{"platform_system", "Linux"},
                                     {"sys_platform", "linux"},
                                     {"platform_machine", build.arch},
                                     {"extra", ""}};
  for (const std::string& text : read_remote_metadata(build.url).requires_dist) {
    const std::optional<packaging::Requirement> required = wheel::parse_requires_dist(text);
    if (required && !required->specifiers.empty() && required->marker.holds_in(platform) != false &&
        matches_any(signs().at("cuda_runtime").get<Strings>(), required->name))
      return packaging::minor_version(required->specifiers.front().version);
  }
  return "cpu";
}

/// The package with the binaries of a framework whose own wheel is pure.
std::string binaries_for(const std::string& framework, const std::string& cuda) {
  const bool is_cpu = cuda.empty() || cuda == "cpu";
  return model::expand(signs().at("binaries").at(framework).at(is_cpu ? "cpu" : "cuda").get<std::string>(),
                       {{"cuda_major", packaging::major_version(cuda)}});
}

std::string index_of_torch(const matrix::Expansion& file, const std::string& option) {
  if (!option.empty()) return option;
  for (const model::Target& row : file.wheels) {
    const model::Template& own = row.recipe->torch_index;
    if (own.empty() || !packaging::is_dotted_number(row.framework_version())) continue;
    model::Variables names = model::placeholders(file.file->project, row);
    names["cuda_tag"] = "{cuda_tag}";
    return own.expand_known(names);
  }
  return model::default_framework().index;
}

void keep_lowest(std::string& lowest, const std::string& version) {
  if (!version.empty() && (lowest.empty() || packaging::numbers_less(version, lowest))) lowest = version;
}

}  // namespace

std::string framework_of(const config::ReleaseFile& file, const model::Tuple& row) {
  for (const std::string& name : file.frameworks) {
    if (row.has(name)) return name;
  }
  return row.has(model::default_framework().name) ? model::default_framework().name : "";
}

Survey::Survey(const matrix::Expansion& file, const IndexChoice& choice)
    : file_(file.file),
      indexes_(choice.index_url.empty() ? indexes_of_pip(signs().at("default_index"))
                                        : Strings{choice.index_url}) {
  std::set<std::string> frameworks;
  std::string oldest_cuda;
  bool has_own_python = false;
  for (const model::Target& tuple : file.tuples) {
    if (tuple.values.has("image")) continue;
    const std::string framework = framework_of(*file_, tuple.values);
    frameworks.insert(framework);
    has_own_python = has_own_python || (framework.empty() && tuple.values.has("python"));
    keep_lowest(oldest_cuda, packaging::major_version(tuple.cuda()));
    keep_lowest(oldest_torch_, packaging::minor_version(tuple.values.get(model::default_framework().name)));
  }
  if (!oldest_cuda.empty()) ask_pip(signs().at("cuda"), false);
  if (has_own_python) ask_pip(signs().at("python"), false);
  for (const std::string& framework : file_->frameworks) {
    if (frameworks.contains(framework) && ask_pip(framework, true) != nullptr) ask_for_binaries(framework);
  }
  if (oldest_torch_.empty()) return;
  ask_pypi_for_torch();
  ask_torchs_index(index_of_torch(file, choice.torch_index), oldest_cuda);
}

bool Survey::attempt(const std::string& subject, const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.code() == ExitCode::interrupted) throw;
    unanswered.push_back({.rule = "unanswered-index",
                          .message = fmt::format("{} may be missing here: {}", subject, error.what()),
                          .fix = error.remedy()});
    return false;
  }
}

const Builds* Survey::ask_pip(const std::string& package, bool is_essential) {
  bool has_answered = true;
  for (const std::string& index : indexes_) {
    has_answered &= attempt("new versions of " + package, [&] {
      if (const std::optional<Builds> builds = read_builds(index, package))
        std::ranges::move(final_releases(*builds), std::back_inserter(packages_[package]));
    });
  }
  if (packages_.contains(package)) return &packages_.at(package);
  const std::string absence = fmt::format("{} has no {}", shown_url(indexes_.front()), package);
  if (has_answered && is_essential) {
    attempt("new versions of " + package,
            [&] { throw Error(absence, "check pip's index, or pass --index-url"); });
  } else if (has_answered) {
    log::info("{}, so it shows no version of that", absence);
  }
  return nullptr;
}

void Survey::ask_for_binaries(const std::string& framework) {
  std::set<std::string> packages = {binaries_for(framework, "cpu")};
  const Strings cudas = versions_of("cuda");
  // Only the last two majors of CUDA are supported at a time.
  for (auto cuda = cudas.rbegin(); cuda != cudas.rend() && packages.size() < 3; ++cuda)
    packages.insert(binaries_for(framework, *cuda));
  for (const std::string& package : packages) ask_pip(package, false);
}

void Survey::ask_pypi_for_torch() {
  const Builds* listed_builds = ask_pip(model::default_framework().name, true);
  std::set<std::string> tried;
  for (Build build : listed_builds == nullptr ? Builds() : *listed_builds) {
    const std::string series = packaging::minor_version(build.version);
    if (packaging::numbers_less(series, oldest_torch_)) continue;
    const config::TorchSeries* known = file_->table.torch(series);
    if (known != nullptr && known->pypi.contains(build.arch)) {
      on_pypi_[series][build.arch] = known->pypi.at(build.arch);
    } else if (tried.insert(series + build.arch).second) {
      attempt("the CUDA of torch " + series, [&] { on_pypi_[series][build.arch] = required_cuda(build); });
    }
    build.cuda = model::lookup_in(on_pypi_[series])(build.arch).value_or("");
    if (build.cuda != "none") torches_.push_back(std::move(build));
  }
}

void Survey::ask_torchs_index(const std::string& index, const std::string& oldest_cuda) {
  const std::string& package = model::default_framework().name;
  std::set<std::string> pages = {replace_all(index, "{cuda_tag}", "cpu")};
  for (const std::string& cuda : oldest_cuda.empty() ? Strings() : versions_of("cuda")) {
    const std::string tag = model::tuple_placeholder(model::Tuple({{"cuda", cuda}}), "cuda_tag").value_or("");
    if (!packaging::numbers_less(cuda, oldest_cuda)) pages.insert(replace_all(index, "{cuda_tag}", tag));
  }
  has_read_variants_ = attempt(package + "'s builds for another CUDA than PyPI's", [&] {
    bool has_any = false;
    for (const std::string& page : pages) {
      const std::optional<Builds> builds = read_builds(page, package, true);
      has_any = has_any || builds;
      for (Build& build : final_releases(builds.value_or(Builds()))) {
        const std::string series = packaging::minor_version(build.version);
        // A build installs PyPI's variant from there, whatever this index has of it.
        const bool is_pypis = model::lookup_in(on_pypi_[series])(build.arch) == build.cuda;
        if (!build.cuda.empty() && !is_pypis && !packaging::numbers_less(series, oldest_torch_))
          torches_.push_back(std::move(build));
      }
    }
    if (!has_any)
      throw Error(shown_url(index) + " has no " + package, "check --torch-index or `torch_index`");
  });
}

Strings Survey::versions_of(const std::string& key) const {
  const bool is_framework = key != "cuda" && key != "python";
  Strings versions;
  const auto add = [&](const std::string& version) {
    if (!version.empty() && version != "cpu" && !contains(versions, version)) versions.push_back(version);
  };
  for (const Build& build : torches_) {
    if (!is_framework) add(key == "cuda" ? build.cuda : build.python);
    if (key == model::default_framework().name) add(build.version);
  }
  for (const auto& [package, builds] : packages_) {
    for (const Build& build : builds) {
      if (key == "python") add(build.python);
      if (key == "cuda" && package == signs().at("cuda").get<std::string>())
        add(packaging::minor_version(build.version));
      // A tuple cannot spell a version of four numbers.
      if (key == package && build.version == packaging::leading_numbers(build.version, 3)) add(build.version);
    }
  }
  for (const config::Toolkit& toolkit :
       key == "cuda" ? file_->table.toolkits() : std::vector<config::Toolkit>())
    add(toolkit.version);
  std::ranges::stable_sort(versions, packaging::numbers_less);
  return versions;
}

std::optional<bool> Survey::has_torch(const model::Tuple& row) const {
  const std::string version = packaging::with_patch(row.get(model::default_framework().name));
  const std::string cuda = row.get("cuda") == "cpu" ? "cpu" : packaging::minor_version(row.get("cuda"));
  const auto is_it = [&](const Build& build) {
    return build.version == version && build.suits(row) && (cuda.empty() || build.cuda == cuda);
  };
  if (std::ranges::any_of(torches_, is_it)) return true;
  const auto of_series = on_pypi_.find(packaging::minor_version(version));
  const bool is_pypis =
      of_series != on_pypi_.end() &&
      model::lookup_in(of_series->second)(row.has("arch") ? row.get("arch") : "x86_64") == cuda;
  return is_pypis || has_read_variants_ ? std::optional(false) : std::nullopt;
}

std::optional<bool> Survey::has(const model::Tuple& row, const config::Compatibility& table) const {
  const std::string framework = framework_of(*file_, row);
  if (framework == model::default_framework().name)
    return table.publishes(row, true) && has_torch(row).value_or(table.publishes(row));
  const std::string package =
      framework.empty() ? signs().at("python").get<std::string>() : binaries_for(framework, row.get("cuda"));
  if (!packages_.contains(package)) return framework.empty() ? std::optional(true) : std::nullopt;
  return std::ranges::any_of(packages_.at(package), [&](const Build& build) {
    return build.suits(row) &&
           (framework.empty() || build.version == packaging::with_patch(row.get(framework)));
  });
}

}  // namespace tebuild::upstream
