#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/secrets.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/packaging/version.hpp"
#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::pipeline::steps {
namespace {

constexpr const char* downloader_check = "downloader";

/// What an address says of a file. A part that it does not say is empty.
struct AssetAddress {
  std::string repository;
  std::string tag;
  std::string name;

  std::string text() const { return name + (tag.empty() ? "" : " under the tag " + tag); }
};

/// A mirror or GitHub Enterprise has the same paths, but its repository may be another.
AssetAddress parse_address(const std::string& url) {
  constexpr std::string_view before_tag = "/releases/download/";
  const std::string path = sys::percent_decode(url.substr(0, url.find('?')));
  const std::size_t name = path.rfind('/') + 1;
  AssetAddress address{.name = path.substr(name)};
  if (const std::size_t at = path.find(before_tag); at != std::string::npos && at + before_tag.size() < name)
    address.tag = path.substr(at + before_tag.size(), name - 1 - at - before_tag.size());
  if (const Strings parts = split(path, '/'); parts.size() > 5 && parts[2] == "github.com")
    address.repository = parts[3] + "/" + parts[4];
  return address;
}

/// Where the release will have the wheel.
struct ExpectedAddress : AssetAddress {
  bool is_on_release = true;
  Strings patterns;  // for its name, while its tags are not certain

  bool has_name(const AssetAddress& asked) const {
    return asked.name == name || matches_any(patterns, asked.name);
  }
  bool has_tag(const AssetAddress& asked) const { return asked.tag.empty() || asked.tag == tag; }
  bool has_repository(const AssetAddress& asked) const {
    return asked.repository.empty() || repository.empty() ||
           lowercase(asked.repository) == lowercase(repository);
  }
};

ExpectedAddress published_as(const std::string& asset, const Plan& plan, const std::string& version) {
  const model::Project& project = plan.inputs.project;
  return {{project.repository, model::expand(project.tag, {{"project", project.name}, {"version", version}}),
           asset},
          plan.recipe().goes_to(model::PublishTo::github)};
}

ExpectedAddress predicted_address(const Plan& plan, const agent::DownloaderResult& found) {
  model::Variables names = plan.names();
  names["version"] = packaging::normalize_version(found.version).value_or(found.version);
  if (plan.recipe().package.empty()) names["package"] = packaging::normalize_name(found.package);
  const bool is_manylinux = plan.recipe().shipping.is_manylinux() || plan.target().is_core();
  model::Variables shown = names;
  if (is_manylinux)
    shown["platform_tag"] = fmt::format("manylinux_{}_{}", plan.recipe().manylinux, names.at("arch"));
  ExpectedAddress expected = published_as(model::asset_name(plan.target(), shown), plan, names.at("version"));
  // The binaries decide the platform, and without `asset` the backend decides whether any Python will do.
  names["platform_tag"] = (is_manylinux ? "manylinux*_" : "*linux*_") + names.at("arch");
  expected.patterns = {model::asset_name(plan.target(), names)};
  names["python_tag"] = "*";
  for (const char* abi : {"abi3", "none"}) {
    names["abi_tag"] = abi;
    if (plan.recipe().asset.empty()) expected.patterns.push_back(model::asset_name(plan.target(), names));
  }
  return expected;
}

/// Returns the address that finds the wheel. `tuple` names one of a shared wheel's, or is empty.
std::string require_address(const Strings& urls, const ExpectedAddress& expected, const std::string& tuple) {
  const std::string who = tuple.empty() ? "setup.py" : fmt::format("on {}, setup.py", tuple);
  if (urls.empty()) {
    throw agent::Failure(agent::Cause::check, who + " builds from source without asking for " + expected.name,
                         "list in `downloader.unset` each variable of `env` that forces that, or remove "
                         "`downloader` if the project has none");
  }
  const auto closeness = [&](const std::string& url) {
    const AssetAddress asked = parse_address(url);
    return std::tuple(expected.has_name(asked), asked.name.ends_with(".whl"), expected.has_tag(asked),
                      expected.has_repository(asked));
  };
  const std::string& url = *std::ranges::max_element(urls, {}, closeness);
  const AssetAddress asked = parse_address(url);
  if (!asked.tag.empty() && !expected.is_on_release) {
    throw agent::Failure(agent::Cause::check,
                         fmt::format("{} asks for {}, but the wheel goes to no release", who, asked.text()),
                         "add github to its `publish_to`, or remove `downloader`");
  }
  Strings keys;
  if (!expected.has_name(asked)) keys.emplace_back("`asset`");
  if (!expected.has_tag(asked)) keys.emplace_back("`project.tag`");
  if (!expected.has_repository(asked)) keys.emplace_back("`project.repository`");
  if (keys.empty()) return hide_passwords(url);
  const auto with_repository = [&](const AssetAddress& address) {
    return address.text() + (expected.has_repository(asked) ? "" : " of " + address.repository);
  };
  std::string other_way = tuple.empty() ? "" : ", or remove `shared_by`";
  if (!expected.has_repository(asked)) other_way = ", or remove `downloader` in a fork";
  throw agent::Failure(
      agent::Cause::check,
      fmt::format("{} asks for {}, but the wheel would be published as {}", who, with_repository(asked),
                  with_repository(expected)),
      fmt::format("change {} to what it asks for{}; otherwise each user compiles the project", listed(keys),
                  other_way),
      hide_passwords(
          fmt::format("asked for: {}\npublished: {}\n\n{}\n", asked.name, expected.name, join(urls, "\n"))));
}

/// In a container of its own, since a setup.py writes into its tree.
agent::DownloaderResult watch_downloader(Artifact& artifact, const StepContext& context) {
  environment::Parallelism parallelism{1, 1};
  agent::DownloaderResult found;
  with_retries(artifact, parallelism, context, [&] {
    context.log.begin("downloader");
    BuildTask task = build_task(artifact, parallelism, context);
    container::disconnect(task.sandbox.container);
    const bool had_network = std::exchange(task.request.has_network, false);
    found = context.host.runner().run(
        agent::DownloaderRequest{task.request, artifact.plan.recipe().downloader.unset, had_network},
        task.sandbox, context.log);
  });
  return found;
}

}  // namespace

Artifact check_downloader(Artifact artifact, const StepContext& context) {
  if (!artifact.plan.recipe().downloader.enabled) return artifact;
  if (!artifact.plan.recipe().dev_version.empty()) return artifact;
  const agent::DownloaderResult found = watch_downloader(artifact, context);
  const ExpectedAddress expected = predicted_address(artifact.plan, found);
  const auto check = [&](const Strings& urls, const std::string& tuple) {
    context.log.progress("setup.py asks for " + require_address(urls, expected, tuple));
    artifact.asked_addresses[tuple] = urls;
  };
  check(found.addresses, "");
  // The users of a shared wheel run setup.py with another Python or framework, and must get the same name.
  for (const Plan& served : context.planned.served) {
    Artifact other = prepare_image({.plan = make_plan(served.inputs, served.image_inputs)}, context);
    check(watch_downloader(other, context).addresses, model::shared_values(served.target()));
  }
  return artifact;
}

Artifact confirm_downloader(Artifact artifact, const StepContext& /*context*/) {
  const Plan& plan = artifact.plan;
  if (!plan.recipe().downloader.enabled) return artifact;
  if (!plan.recipe().dev_version.empty()) {
    artifact.manifest.checks.push_back(
        {downloader_check, model::CheckResult::skipped, "setup.py does not know the dev version"});
    return artifact;
  }
  const ExpectedAddress expected = published_as(asset_of(artifact), plan, plan.names().at("version"));
  for (const auto& [tuple, urls] : artifact.asked_addresses) require_address(urls, expected, tuple);
  const std::string url = require_address(artifact.asked_addresses.at(""), expected, "");
  artifact.manifest.checks.push_back(
      {downloader_check, model::CheckResult::passed,
       fmt::format("setup.py asks for {}, which has the wheel's name{}", url,
                   parse_address(url).tag.empty() ? " and names no release tag" : " and tag")});
  return artifact;
}

}  // namespace tebuild::pipeline::steps
