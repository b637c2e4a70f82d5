#include "tebuild/publish/index/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "tebuild/base/error.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/model/manifest.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/pypi/simple_page.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/http.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(IndexEntry, variant, title, package, version, file, sha256,
                                                size, metadata_sha256, requires_python, python, arch, torch,
                                                torch_index, url, page, id, pythons)

namespace {

constexpr int catalog_format = 1;

bool stays_in_site(const IndexEntry& entry) {
  for (const std::string& part : {entry.package, entry.file, entry.sha256}) {
    if (part.empty() || part.starts_with('.') || contains(part, "/")) return false;
  }
  return is_site_name(entry.variant) && (entry.page.empty() || is_site_name(entry.page));
}

[[noreturn]] void refuse_download(const std::string& url, const std::string& cause) {
  throw Error(ExitCode::environment,
              printable(fmt::format("cannot keep the deployed {}: {}", sys::without_credentials(url), cause)),
              "check `index.url`, then run the same command again");
}

void require_downloaded(const sys::HttpResponse& response, const std::string& url) {
  if (!response.ok()) refuse_download(url, response.problem());
}

/// The query asks a cache for a new copy, since an old one would lose the previous release.
sys::HttpResponse fetch_catalog(const std::string& catalog_url) {
  return sys::send({.url = fmt::format("{}?{}", catalog_url, std::time(nullptr)),
                    .headers = {"Cache-Control: no-cache"},
                    .follow_redirects = true});
}

/// A placeholder has no links, and a server's listing of an empty folder has none that lead into it.
void refuse_live_page(std::string url) {
  if (url.ends_with("/index.html")) url.erase(url.rfind('/') + 1);
  const sys::HttpResponse response = sys::send({.url = url, .follow_redirects = true});
  if (response.status == 404 || response.status == 403) return;
  require_downloaded(response, url);
  const auto is_content = [&](const ListedFile& link) {
    return !response.url.starts_with(link.url.substr(0, link.url.find('?')));
  };
  if (std::ranges::none_of(parse_simple_page(response.body, "text/html", response.url), is_content)) return;
  throw Error(fmt::format("a site without {} is deployed at {}, and a new one would drop all that it offers",
                          model::index_file_name, printable(sys::without_credentials(url))),
              "give the index an address of its own; or, to replace that site, run `tebuild index` without "
              "--keep-deployed for each version that must stay, into one folder, and deploy that once");
}

}  // namespace

std::string IndexEntry::link_from(const std::string& page_path) const {
  if (!url.empty()) return url;
  std::string link;
  for (auto depth = std::ranges::count(page_path, '/'); depth > 0; --depth) link += "../";
  return link + sys::percent_encode_path(path());
}

bool is_site_name(const std::string& name) {
  const Strings parts = split(name, '/');
  return !parts.empty() && parts[0] != "files" && std::ranges::all_of(parts, [](const std::string& part) {
    return sys::is_plain_name(part, "+") && !part.starts_with('.') && part != "index" &&
           !part.starts_with("index.");
  });
}

Entries entries_of(const Catalog& catalog) {
  Entries entries;
  for (const IndexEntry& entry : catalog) entries.push_back(&entry);
  return entries;
}

std::vector<std::pair<std::string, Entries>> group_by(const Entries& entries, EntryField field) {
  std::vector<std::pair<std::string, Entries>> groups;
  std::unordered_map<std::string_view, std::size_t> positions;
  for (const IndexEntry* entry : entries) {
    const auto [position, is_new] = positions.emplace(entry->*field, groups.size());
    if (is_new) groups.emplace_back(entry->*field, Entries());
    groups[position->second].second.push_back(entry);
  }
  return groups;
}

Strings values_of(const Entries& entries, EntryField field) {
  Strings values;
  for (const auto& [value, group] : group_by(entries, field)) {
    if (!value.empty()) values.push_back(value);
  }
  return values;
}

std::string to_text(const Catalog& catalog) {
  const nlohmann::json json = {{"format", catalog_format}, {"wheels", catalog}};
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

Catalog parse_catalog(const std::string& text, const std::string& origin) {
  const char* remedy = "restore it, or write the index to an empty folder";
  try {
    const auto json = nlohmann::json::parse(text);
    if (json.at("format") != catalog_format) {
      throw Error(origin + " is newer than this tebuild", "upgrade tebuild");
    }
    Catalog catalog = json.at("wheels");
    for (const IndexEntry& entry : catalog) {
      if (!stays_in_site(entry)) throw Error(origin + " names a path outside the index", remedy);
    }
    return catalog;
  } catch (const nlohmann::json::exception& error) {
    throw Error(fmt::format("{} is damaged: {}", origin, error.what()), remedy);
  }
}

void download_file(const std::string& url, const fs::path& path, const std::string& sha256) {
  if (fs::exists(path) && sys::sha256_of_file(path) == sha256) return;
  fs::create_directories(path.parent_path());
  const sys::TemporaryFolder staging(path.parent_path(), ".tebuild-");
  const fs::path partial = staging.path() / "file";
  std::ofstream file(partial, std::ios::binary);
  require_downloaded(
      sys::send(
          {.url = url, .on_body = [&](std::string_view bytes) { file << bytes; }, .follow_redirects = true}),
      url);
  if (!file.flush()) sys::throw_file_error("write", path);
  if (!sha256.empty() && sys::sha256_of_file(partial) != sha256)
    refuse_download(url, "it has another SHA-256 than was recorded");
  fs::rename(partial, path);
}

Catalog download_index(const std::string& url, const fs::path& folder, const Strings& pages) {
  const std::string catalog_url = url + std::string(model::index_file_name);
  const sys::HttpResponse response = fetch_catalog(catalog_url);
  if (response.status == 404) {
    for (const std::string& page : pages) refuse_live_page(url + sys::percent_encode_path(page));
    log::warning("no index is deployed at {}, so this one starts empty", sys::without_credentials(url));
    return {};
  }
  require_downloaded(response, catalog_url);
  Catalog catalog = parse_catalog(response.body, sys::without_credentials(catalog_url));
  for (const IndexEntry& entry : catalog) {
    if (!entry.url.empty()) continue;
    const std::string source = url + sys::percent_encode_path(entry.path());
    download_file(source, folder / entry.path(), entry.sha256);
    download_file(source + ".metadata", folder / (entry.path() + ".metadata"), entry.metadata_sha256);
  }
  return catalog;
}

Catalog served_catalog(const std::string& url) {
  const std::string catalog_url = url + std::string(model::index_file_name);
  const sys::HttpResponse response = fetch_catalog(catalog_url);
  if (response.status != 404) require_downloaded(response, catalog_url);
  return response.ok() ? parse_catalog(response.body, sys::without_credentials(catalog_url)) : Catalog();
}

void require_served(const std::string& url, const Catalog& written) {
  std::set<std::string> served;
  for (const IndexEntry& entry : served_catalog(url)) served.insert(entry.key() + entry.sha256);
  Strings absent;
  for (const IndexEntry& entry : written) {
    if (!served.contains(entry.key() + entry.sha256)) absent.push_back(entry.key());
  }
  if (absent.empty()) return;
  throw FindingsError({finding(Severity::error, sys::without_credentials(url), "read-back",
                               "the index that is served lacks " + first_few(absent),
                               "deploy it again before the next release, which starts from what is served. "
                               "GitHub Pages ignores a tag's "
                               "deployment of a commit that it has deployed before: dispatch the workflow on "
                               "a branch, with the tag as its input")});
}

}  // namespace tebuild::publish
