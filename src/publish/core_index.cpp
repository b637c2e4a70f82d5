#include "tebuild/publish/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "tebuild/model/names.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/publish/wheel_set.hpp"
#include "tebuild/sys/process.hpp"

namespace tebuild::publish {
namespace {

struct WantedCore {
  std::string package;
  std::string version;  // "" for any
  std::string arch;

  bool operator<(const WantedCore& other) const {
    return std::tie(package, version, arch) < std::tie(other.package, other.version, other.arch);
  }
};

WantedCore wanted_core(const model::Project& project, const model::Target& core, const std::string& version) {
  model::Variables values = model::placeholders(project, core);
  values["version"] = version;
  const std::string requirement = model::expand(core.recipe->prebuilt, values);
  const std::string& arch = core.values.get("arch");
  if (requirement.empty() || requirement.ends_with(".whl")) return {values["package"], version, arch};
  const auto parsed = packaging::parse_requirement(requirement);
  if (!parsed) return {values["package"], "", arch};
  const auto pin = std::ranges::find_if(parsed->specifiers, [](const packaging::Specifier& each) {
    return each.op == "==" && !each.version.ends_with('*');
  });
  return {parsed->name, pin == parsed->specifiers.end() ? "" : pin->version, arch};
}

/// pip is asked, not the index, since it knows the user's mirrors, credentials and certificates.
sys::Process pip_query(const WantedCore& core, const std::string& index_url) {
  Strings argv = {"python3", "-m", "pip", "index", "versions", "--pre", "--only-binary=:all:"};
  argv.insert(argv.end(),
              {"--ignore-requires-python", "--disable-pip-version-check", "--no-input", "--retries=1"});
  // pip does not take an older manylinux for granted when it is given a platform.
  for (int minor = 17; minor <= 45; ++minor) {
    argv.push_back(fmt::format("--platform=manylinux_2_{}_{}", minor, core.arch));
  }
  argv.insert(argv.end(), {"--platform=manylinux2014_" + core.arch, "--platform=linux_" + core.arch, "--"});
  argv.push_back(core.package);
  return {.argv = argv, .variables = index_url.empty() ? Strings() : Strings{"PIP_INDEX_URL=" + index_url}};
}

bool lists_version(const std::string& pip_output, const std::string& wanted) {
  constexpr std::string_view label = "Available versions:";
  for (const std::string& line : split(pip_output, '\n')) {
    if (!line.starts_with(label)) continue;
    for (const std::string& listed : split(line.substr(label.size()), ',')) {
      const std::string version(trim(packaging::public_version(listed)));
      if (wanted.empty() || is_same_version(version, packaging::public_version(wanted))) return true;
    }
  }
  return false;
}

void check_core(const WantedCore& core, const std::string& index_url, Diagnostics& findings) {
  const std::string name = core.package + (core.version.empty() ? "" : "==" + core.version);
  sys::ProcessResult pip{.status = 1, .err = "there is no python3"};
  if (sys::find_program("python3")) pip = sys::run(pip_query(core, index_url));
  if (pip.ok() && lists_version(pip.out, core.version)) return;
  const bool unreachable = contains(pip.err, "Retrying") || contains(pip.out + pip.err, "Could not fetch");
  if (pip.ok() || (contains(pip.err, "No matching distribution") && !unreachable)) {
    findings.push_back(
        finding(Severity::warning, "", "core-not-on-index",
                fmt::format("pip finds no {} for {}, which the extension needs", name, core.arch),
                "upload that core to the index, or name the index that has it with --index-url"));
  } else {
    findings.push_back(
        finding(Severity::unverified, "", "core-not-on-index",
                fmt::format("pip could not say whether there is a {} for {}", name, core.arch),
                unreachable ? "check the network and the index's address" : "install python3 and pip"));
  }
}

}  // namespace

Diagnostics check_cores_on_index(const matrix::ReleaseMatrix& release, const std::string& version,
                                 const std::string& index_url) {
  std::set<WantedCore> cores;
  for (const model::Target& target : promised_targets(release)) {
    for (const model::Target& needed : needed_by(release, target)) {
      // The check of PyPI itself covers the cores that the release puts there.
      const bool is_ours = needed.recipe->prebuilt.empty() && needed.recipe->goes_to(model::PublishTo::pypi);
      if (!needed.is_companion() && !is_ours) cores.insert(wanted_core(release.project, needed, version));
    }
  }
  Diagnostics findings;
  for (const WantedCore& core : cores) check_core(core, index_url, findings);
  return findings;
}

}  // namespace tebuild::publish
