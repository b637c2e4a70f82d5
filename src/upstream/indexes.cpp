#include "tebuild/upstream/indexes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/ini.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/config/compatibility.hpp"
#include "tebuild/environment/download_settings.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/publish/pypi/simple_page.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/http.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::upstream {
namespace {

std::optional<packaging::WheelName> name_if_wheel(const std::string& file) {
  if (!file.ends_with(".whl")) return std::nullopt;
  try {
    return packaging::parse_wheel_name(file);
  } catch (const Error&) {  // Installers skip such a file too.
    return std::nullopt;
  }
}

std::optional<Build> build_of(const publish::ListedFile& file) {
  const std::optional<packaging::WheelName> name = name_if_wheel(file.name);
  const auto version = name ? packaging::parse_version(name->version) : std::nullopt;
  if (!version || file.yanked) return std::nullopt;
  Build build{.version = to_string(version->without_local()), .url = file.url};
  for (const std::string& arch : config::architectures()) {
    if (matches_any({"manylinux*_" + arch, "linux_" + arch}, name->platform_tag)) build.arch = arch;
  }
  if (build.arch.empty() && name->platform_tag != "any") return std::nullopt;
  const model::Spelling python = model::canonical("python", name->abi_tag);
  const model::Spelling cuda = model::canonical("cuda", version->local);
  if (python.problem.empty()) build.python = python.text;
  if (cuda.problem.empty()) build.cuda = cuda.text;
  const bool is_for_cpython = !build.python.empty() || name->abi_tag == "none" || name->abi_tag == "abi3";
  if (!is_for_cpython || (build.cuda.empty() && !version->local.empty())) return std::nullopt;
  return build;
}

/// The last of pip's files that has the option counts, and its variable goes before them.
Strings pip_setting(const std::string& option, std::initializer_list<const char*> variables) {
  std::string value;
  for (const auto& [name, file] : environment::download_files()) {
    const Ini settings = name.starts_with("pip-") ? parse_ini(sys::read_file(file)) : Ini();
    for (const char* section : {"global.", "install."}) {
      if (const auto found = settings.find(section + option); found != settings.end())
        value = join(found->second, " ");
    }
  }
  for (const char* variable : variables) {
    if (!sys::environment(variable).empty()) value = sys::environment(variable);
  }
  Strings words = split(replace_all(value, "\n", " "), ' ');
  std::erase(words, "");
  return words;
}

}  // namespace

bool Build::suits(const model::Tuple& row) const {
  return (python.empty() || !row.has("python") || python == config::python_series(row.get("python"))) &&
         (arch.empty() || !row.has("arch") || arch == row.get("arch"));
}

std::string shown_url(const std::string& url) { return printable(redact(url)); }

std::optional<Builds> read_builds(const std::string& index, const std::string& package, bool is_bucket) {
  const sys::HttpRequest request{
      .url = sys::as_folder_url(index) + packaging::normalize_name(package, '-') + "/",
      .headers = {"Accept: application/vnd.pypi.simple.v1+json, text/html;q=0.1"},
      .follow_redirects = true};
  const auto refuse = [&](const std::string& why) {
    throw Error(ExitCode::environment,
                fmt::format("cannot read {}: {}", shown_url(request.url), printable(why)),
                "check the network and that address, then run the same command again");
  };
  if (!matches_any({"http://?*", "https://?*"}, index)) refuse("it is not an http or https address");
  sys::HttpResponse response = sys::send(request);
  if (response.status >= 500) response = sys::send(request);
  if (response.status == 404 || (is_bucket && response.status == 403)) return std::nullopt;
  if (!response.ok()) refuse(response.problem());
  publish::ListedFiles files;
  try {
    files = publish::parse_simple_page(response.body, response.header("content-type"), response.url);
  } catch (const Error&) {
    refuse("its JSON is not that of a package index");
  }
  // A proxy's login page is a 200 too, and must not read as a package without new versions.
  const auto is_its_file = [&](const publish::ListedFile& file) {
    return packaging::normalize_name(file.name).starts_with(packaging::normalize_name(package) + "_");
  };
  if (std::ranges::none_of(files, is_its_file)) {
    if (!is_bucket) refuse("the page lists no file of " + package);
    return std::nullopt;
  }
  Builds builds;
  for (const publish::ListedFile& file : files) {
    if (std::optional<Build> build = is_its_file(file) ? build_of(file) : std::nullopt)
      builds.push_back(std::move(*build));
  }
  return builds;
}

Strings indexes_of_pip(const std::string& otherwise) {
  Strings indexes = pip_setting("index_url", {"PIP_INDEX_URL", "UV_DEFAULT_INDEX"});
  if (indexes.empty()) indexes = {otherwise};
  for (std::string& extra : pip_setting("extra_index_url", {"PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"}))
    indexes.push_back(std::move(extra));
  return indexes;
}

}  // namespace tebuild::upstream
