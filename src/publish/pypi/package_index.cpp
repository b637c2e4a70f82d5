#include "tebuild/publish/pypi/package_index.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/sha256.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/published_name.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/process.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

constexpr const char* name_the_index = "name the index's simple pages with `pypi.index_url` or --index-url";

/// Where `pip install` looks on this machine. Its help is the one place where pip states that.
std::string index_of_pip() {
  const sys::ProcessResult help =
      sys::run({.argv = {"env", "COLUMNS=1000", "python3", "-m", "pip", "index", "--help"}});
  constexpr std::string_view mark = "(default ";
  const std::size_t at = help.out.find(mark, help.out.find("--index-url <url>"));
  if (at == std::string::npos)
    throw Error(ExitCode::environment, "pip did not say which index it uses", name_the_index);
  const std::size_t start = at + mark.size();
  return help.out.substr(start, help.out.find(')', start) - start);
}

bool serves(const model::Target& target, const std::string& file) {
  if (target.recipe->kind == model::WheelKind::sdist) return file.ends_with(".tar.gz");
  if (!file.ends_with(".whl")) return false;
  const packaging::WheelName name = packaging::parse_wheel_name(file);
  if (!name.label.empty()) return false;
  const bool fits_platform = name.platform_tag == "any"
                                 ? target.is_companion()
                                 : contains(name.platform_tag, "manylinux") &&
                                       contains(name.platform_tag, target.values.get("arch"));
  if (target.recipe->kind != model::WheelKind::extension || name.abi_tag == "none") return fits_platform;
  const std::string abi = model::placeholder({}, target, "abi_tag").value_or("");
  if (name.abi_tag != "abi3") return fits_platform && name.abi_tag == abi;
  // "cp39" is older than "cp310".
  const std::string python = model::placeholder({}, target, "python_tag").value_or("");
  return fits_platform && !abi.ends_with('t') &&
         std::pair(name.python_tag.size(), name.python_tag) <= std::pair(python.size(), python);
}

}  // namespace

PackageIndex::PackageIndex(const config::PypiSection& section, const std::string& index_url) {
  const std::string named = sys::environment("TWINE_REPOSITORY");
  std::string upload = sys::environment("TWINE_REPOSITORY_URL");
  const bool only_twine_knows = upload.empty() && !named.empty() && named != "pypi";
  if (upload.empty() && !only_twine_knows) upload = upload_url_ = section.upload_url;
  const bool follows_section =
      !only_twine_knows && (section.upload_url.empty() || upload == section.upload_url);
  url_ = index_url.empty() && follows_section ? section.index_url : index_url;
  if (url_.empty() && only_twine_knows) {
    throw Error(ExitCode::usage, "TWINE_REPOSITORY does not say where the uploads can be read back",
                "pass --index-url, or set TWINE_REPOSITORY_URL instead");
  }
  is_warehouse_ = upload.empty() ? !only_twine_knows : config::is_warehouse_upload_url(upload);
  trusted_origin_ = sys::origin_of(upload);
  if (!upload.empty() && trusted_origin_.empty())
    throw Error(ExitCode::usage, "the address for uploads is not a URL", "check TWINE_REPOSITORY_URL");
  if (url_.empty()) url_ = upload.empty() ? index_of_pip() : pages_beside(sys::as_folder_url(upload));
  url_ = sys::as_folder_url(url_);
  if (!url_.starts_with("http") || sys::origin_of(url_).empty())
    throw Error(ExitCode::usage, "the package index's address is not an http or https URL", name_the_index);
}

/// Warehouse takes uploads at `/legacy/`, on a host that may start with `upload.`. devpi has its pages below
/// `+simple/`, and the other servers below `simple/`.
std::string PackageIndex::pages_beside(const std::string& upload_url) const {
  if (is_warehouse_) return replace_all(sys::resolve_url(upload_url, "../simple/"), "://upload.", "://");
  const std::string of_devpi = upload_url + "+simple/";
  const sys::HttpResponse response = fetch({.url = of_devpi});
  if (response.status == 0 || response.status >= 500) require_ok(response, of_devpi);
  return response.ok() ? of_devpi : upload_url + "simple/";
}

std::string PackageIndex::label() const { return printable(sys::without_credentials(url_)); }

sys::HttpResponse PackageIndex::fetch(sys::HttpRequest request) const {
  request.follow_redirects = true;
  sys::HttpResponse response = sys::send(request);
  const bool is_refused = response.status == 401 || response.status == 403;
  if (!is_refused || sys::origin_of(request.url) != trusted_origin_) return response;
  request.user = sys::environment("TWINE_USERNAME");
  request.password = sys::environment("TWINE_PASSWORD");
  return sys::send(request);
}

void PackageIndex::require_ok(const sys::HttpResponse& response, const std::string& url) const {
  if (response.ok()) return;
  const bool is_refused = response.status == 401 || response.status == 403;
  throw Error(ExitCode::environment,
              printable(fmt::format("cannot read {}: {}", sys::without_credentials(url), response.problem())),
              is_refused ? "check TWINE_USERNAME and TWINE_PASSWORD"
                         : "check the network and --index-url, then run the same command again");
}

const ListedFiles& PackageIndex::files(const std::string& package) {
  const std::string url = url_ + sys::percent_encode(packaging::normalize_name(package, '-')) + "/";
  if (const auto known = pages_.find(url); known != pages_.end()) return known->second;
  const sys::HttpResponse response =
      fetch({.url = url,
             .headers = {"Accept: application/vnd.pypi.simple.v1+json, text/html;q=0.1",
                         "Cache-Control: no-cache"}});
  if (response.status == 404) {
    unknown_.insert(packaging::normalize_name(package));
    return pages_[url];
  }
  require_ok(response, url);
  return pages_[url] = parse_simple_page(response.body, response.header("content-type"), response.url);
}

bool PackageIndex::knows(const std::string& package) {
  return !files(package).empty() || !unknown_.contains(packaging::normalize_name(package));
}

const ListedFile* PackageIndex::find(const std::string& package, const std::string& file_name) {
  const ListedFiles& listed = files(package);
  const auto found = std::ranges::find(listed, file_name, &ListedFile::name);
  return found == listed.end() ? nullptr : &*found;
}

const ListedFile* PackageIndex::find_for(const model::Target& target, const std::string& package,
                                         const std::string& version) {
  const ListedFile* found = nullptr;
  for (const ListedFile& file : files(package)) {
    if (!is_same_version(version_in_file_name(file.name), version) || !serves(target, file.name)) continue;
    if (found == nullptr || found->yanked) found = &file;
  }
  return found;
}

std::string PackageIndex::sha256_of(const ListedFile& file) const {
  if (!file.sha256.empty()) return file.sha256;
  Sha256 hash;
  require_ok(fetch({.url = file.url, .on_body = [&](std::string_view bytes) { hash.update(bytes); }}),
             file.url);
  return to_hex(hash.finish());
}

int PackageIndex::status_of(const ListedFile& file) const {
  return fetch({.method = "HEAD", .url = file.url}).status;
}

}  // namespace tebuild::publish
