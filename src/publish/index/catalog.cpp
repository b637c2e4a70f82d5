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
#include "tebuild/base/sha256.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/pypi/simple_page.hpp"
#include "tebuild/publish/wheel_set.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/wheel/gpus.hpp"
#include "tebuild/wheel/kernels.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/variant.hpp"

namespace tebuild::publish {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Choice, name, title, framework, framework_version, cuda,
                                                cxx11_abi, requirement, index, pythons, needs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(IndexEntry, title, package, version, file, sha256, size,
                                                metadata_sha256, requires_python, python, arch, torch,
                                                torch_index, url, page, id, pythons, choices, is_described,
                                                requirements, variant_file)

namespace {

constexpr int catalog_format = 1;
/// Catalogs had this name for a folder before wheels had variants.
constexpr const char* folder_key = "variant";

bool stays_in_site(const IndexEntry& entry) {
  for (const std::string& part : {entry.package, entry.file, entry.sha256}) {
    if (part.empty() || part.starts_with('.') || contains(part, "/")) return false;
  }
  const auto has_site_name = [](const Choice& choice) { return is_site_name(choice.name); };
  return is_site_name(entry.folder) && std::ranges::all_of(entry.choices, has_site_name) &&
         (entry.page.empty() || is_site_name(entry.page));
}

[[noreturn]] void refuse_download(const std::string& url, const std::string& cause) {
  throw Error(ExitCode::environment,
              printable(fmt::format("cannot download {}: {}", sys::without_credentials(url), cause)),
              "check the address, then run the same command again");
}

void require_downloaded(const sys::HttpResponse& response, const std::string& url) {
  if (!response.ok()) refuse_download(url, response.problem());
}

nlohmann::json entry_json(const IndexEntry& entry) {
  nlohmann::json json = entry;
  json[folder_key] = entry.folder;
  json["gpus"] = nlohmann::json::array();
  for (const model::GpuSupport& gpu : entry.gpus)
    json["gpus"].push_back({gpu.sm, gpu.driver, gpu.from_ptx, gpu.is_partial});
  return json;
}

IndexEntry entry_from(const nlohmann::json& json) {
  IndexEntry entry = json;
  entry.folder = json.at(folder_key);
  for (const nlohmann::json& gpu : json.value("gpus", nlohmann::json::array()))
    entry.gpus.push_back({gpu.at(0), gpu.at(1), gpu.at(2), gpu.at(3)});
  return entry;
}

/// The word after `lead` in a title such as "torch 2.11.0, CUDA 13.0".
std::string title_value(const std::string& title, std::string_view lead) {
  for (const std::string& part : split(title, ',')) {
    if (trim(part).starts_with(lead)) return std::string(trim(part).substr(lead.size()));
  }
  return {};
}

Choice choice_from_title(const IndexEntry& entry) {
  Choice choice{.name = entry.folder,
                .title = entry.title,
                .cuda = contains(entry.title, "CPU") ? "cpu" : title_value(entry.title, "CUDA "),
                .cxx11_abi = contains(entry.title, "pre-C++11") ? "false" : "",
                .requirement = entry.torch,
                .index = entry.torch_index,
                .pythons = entry.served_pythons()};
  if (const auto pin = packaging::parse_requirement(entry.torch); pin && !pin->specifiers.empty()) {
    choice.framework = pin->name;
    choice.framework_version = packaging::public_version(pin->specifiers[0].version);
  } else if (const std::string release = title_value(entry.title, "NGC "); !release.empty()) {
    choice.framework = ngc_framework;
    choice.framework_version = release;
  }
  return choice;
}

/// A catalog without choices stood for one command for each folder and version, which named all its packages.
void add_choices(const std::vector<IndexEntry*>& earlier) {
  const auto rank = [](const IndexEntry* entry) {
    return !entry->python.empty() || !entry->torch.empty() ? 2 : !entry->arch.empty() ? 1 : 0;
  };
  int highest = 0;
  for (const IndexEntry* entry : earlier) highest = std::max(highest, rank(entry));
  Strings needs;
  for (const IndexEntry* entry : earlier) {
    const packaging::WheelName name = packaging::parse_wheel_name(entry->file);
    const std::string pin = entry->package + "==" + name.version;
    const bool is_for_linux = name.platform_tag == "any" || !entry->arch.empty();
    if (rank(entry) < highest && is_for_linux && !contains(needs, pin)) needs.push_back(pin);
  }
  for (IndexEntry* entry : earlier) {
    if (rank(entry) < highest || contains(entry->title, ", any ")) continue;
    entry->choices = {choice_from_title(*entry)};
    entry->choices[0].needs = needs;
  }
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

std::string IndexEntry::address_at(const std::string& site) const {
  return url.empty() ? site + sys::percent_encode_path(path()) : url;
}

std::string IndexEntry::link_from(const std::string& page_path) const {
  std::string link;
  for (auto depth = std::ranges::count(page_path, '/'); depth > 0; --depth) link += "../";
  return address_at(link);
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

void Describer::describe(const fs::path& wheel, const model::Manifest& build, IndexEntry& entry) {
  const wheel::Archive archive(wheel);
  const wheel::Metadata metadata = wheel::parse_metadata(archive.read_info("METADATA"));
  entry.package = packaging::normalize_name(metadata.name, '-');
  entry.metadata_sha256 = sha256_hex(metadata.text);
  entry.requires_python = metadata.requires_python;
  entry.requirements = metadata.requires_dist;
  const auto [known, is_new] = gpus_.try_emplace(wheel, build.gpus);
  if (is_new && build.gpus.empty()) known->second = wheel::supported_gpus(wheel);
  entry.gpus = gpus_meant(known->second, build.row);
  entry.variant_file =
      packaging::parse_wheel_name(entry.file).label.empty() ? "" : wheel::variant_file_in(archive);
  entry.is_described = true;
}

void describe_copies(const fs::path& site, Catalog& catalog) {
  Describer describer;
  for (IndexEntry& entry : catalog) {
    if (!entry.is_described && entry.url.empty() && fs::exists(site / entry.path()))
      describer.describe(site / entry.path(), {}, entry);
  }
}

std::vector<model::GpuSupport> gpus_meant(std::vector<model::GpuSupport> gpus, const model::Variables& row) {
  const model::SmList asked = model::parse_sm_list(value_or_empty(row, "sm")).value_or(model::SmList());
  std::erase_if(gpus, [&](const model::GpuSupport& gpu) {
    const auto serves = [&](const model::Sm& sm) {
      return wheel::runs_on(wheel::sass_for(sm), gpu.sm) || (asked.ptx.contains(sm) && sm.number <= gpu.sm);
    };
    return gpu.is_partial && !asked.native.empty() && std::ranges::none_of(asked.native, serves);
  });
  return gpus;
}

std::string to_text(const Catalog& catalog) {
  nlohmann::json json = {{"format", catalog_format}, {"wheels", nlohmann::json::array()}};
  for (const IndexEntry& entry : catalog) json["wheels"].push_back(entry_json(entry));
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

Catalog parse_catalog(const std::string& text, const std::string& origin) {
  const char* remedy = "restore it, or write the index to an empty folder";
  try {
    const auto json = nlohmann::json::parse(text);
    if (json.at("format") != catalog_format) {
      throw Error(origin + " is newer than this tebuild", "upgrade tebuild");
    }
    const std::vector<nlohmann::json> wheels = json.at("wheels");
    Catalog catalog(wheels.size());
    std::map<Strings, std::vector<IndexEntry*>> without_choices;
    for (std::size_t i = 0; i < wheels.size(); ++i) {
      IndexEntry& entry = catalog[i] = entry_from(wheels[i]);
      if (!stays_in_site(entry)) throw Error(origin + " names a path outside the index", remedy);
      if (!wheels[i].contains("choices")) without_choices[{entry.folder, entry.version}].push_back(&entry);
    }
    for (const auto& [place, entries] : without_choices) add_choices(entries);
    return catalog;
  } catch (const nlohmann::json::exception& error) {
    throw Error(fmt::format("{} is damaged: {}", origin, error.what()), remedy);
  }
}

sys::HttpResponse fetch_catalog(const std::string& catalog_url) {
  // An old copy would lose the previous release.
  return sys::send({.url = fmt::format("{}?{}", catalog_url, std::time(nullptr)),
                    .headers = {"Cache-Control: no-cache"},
                    .follow_redirects = true});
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
