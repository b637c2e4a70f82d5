#include "tebuild/publish/release_tag.hpp"

#include <fmt/core.h>

#include "tebuild/base/error.hpp"
#include "tebuild/model/templates.hpp"
#include "tebuild/packaging/version.hpp"

namespace tebuild::publish {

std::string tag_for(const model::Project& project, const std::string& version) {
  return model::expand(project.tag, {{"project", project.name}, {"version", version}});
}

void require_tag(const model::Project& project, const std::string& tag, const std::string& version,
                 const std::string& origin) {
  const std::string wanted = tag_for(project, version);
  if (wanted == tag) return;
  throw Error(
      printable(fmt::format("the version is {} (from {}), so installers ask under the tag {} and find "
                            "nothing under {}",
                            version, origin, wanted, tag)),
      printable(fmt::format("release it as {}, or correct the version or `project.tag`", wanted)));
}

std::string version_in_tag(const model::Project& project, const std::string& tag) {
  const Strings around = split(tag_for(project, "\n"), '\n');
  if (around.size() < 2 && tag == tag_for(project, "")) return {};
  const std::size_t fixed = around.size() == 2 ? around[0].size() + around[1].size() : tag.size();
  std::string version = tag.size() > fixed ? tag.substr(around[0].size(), tag.size() - fixed) : "";
  if (version.empty() || tag_for(project, version) != tag) {
    throw Error(
        printable(fmt::format("installers ask under {}, which the tag {} does not fit", project.tag, tag)),
        "use a tag of that form, or correct `project.tag`");
  }
  // Build backends write PEP 440's normal form.
  const auto normal = packaging::normalize_version(version);
  if (!normal) {
    throw Error(printable(fmt::format("the tag {} contains no Python version", tag)),
                "use a version such as 1.2.0, 1.2.0rc1 or 1.2.0.post1");
  }
  require_tag(project, tag, *normal, "the tag, as wheels spell it");
  return version;
}

bool has_version_in_tag(const model::Project& project) { return contains(tag_for(project, "\n"), "\n"); }

std::string guess_version_in_tag(const model::Project& project, const std::string& tag) {
  const Strings around = split(tag_for(project, "\n"), '\n');
  if (around.size() != 2) return std::string(without_prefix(tag, {"v"}));
  std::string_view version = without_prefix(tag, {around[0], "v"});
  if (version.ends_with(around[1])) version.remove_suffix(around[1].size());
  return std::string(version);
}

bool is_same_version(const std::string& version, const std::string& other) {
  const auto parsed = packaging::parse_version(version);
  return parsed && parsed == packaging::parse_version(other);
}

source::SourceVersion version_of_release(const model::Project& project, const std::string& tag) {
  const std::string tagged = version_in_tag(project, tag);
  const auto source = source::source_version(project);
  if (source && (tagged.empty() || is_same_version(source->version, tagged))) return *source;
  if (tagged.empty())
    throw Error(ExitCode::usage, "neither the tag nor the source tells the version",
                "pass --project-version");
  return {tagged, "the tag", false};
}

}  // namespace tebuild::publish
