#include "tebuild/publish/index/pages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tebuild/base/error.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/base/table.hpp"
#include "tebuild/publish/index/install_command.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

using nlohmann::json;

std::string simple_page(const std::string& title, const std::string& links) {
  return fmt::format(
      "<!DOCTYPE html>\n<html>\n<head><meta charset=\"utf-8\"><meta name=\"pypi:repository-version\" "
      "content=\"1.0\"><title>{0}</title></head>\n<body>\n<h1>{0}</h1>\n{1}</body>\n</html>\n",
      escape_html(title), links);
}

std::string json_page(json page) {
  page["meta"] = {{"api-version", "1.1"}};
  return page.dump(-1, ' ', false, json::error_handler_t::replace) + "\n";
}

std::string file_link(const IndexEntry& entry, const std::string& page) {
  std::string attributes;
  if (!entry.requires_python.empty())
    attributes = fmt::format(" data-requires-python=\"{}\"", escape_html(entry.requires_python));
  // Only PEP 714's name: under PEP 658's first one, pip 23.0 discards a wheel with `_` in its name.
  if (entry.url.empty() && !entry.metadata_sha256.empty())
    attributes += fmt::format(" data-core-metadata=\"sha256={}\"", escape_html(entry.metadata_sha256));
  return fmt::format("<a href=\"{}#sha256={}\"{}>{}</a><br>\n", escape_html(entry.link_from(page)),
                     escape_html(entry.sha256), attributes, escape_html(entry.file));
}

json file_object(const IndexEntry& entry, const std::string& page) {
  json file = {{"filename", entry.file},
               {"url", entry.link_from(page)},
               {"hashes", {{"sha256", entry.sha256}}},
               {"size", entry.size}};
  if (!entry.requires_python.empty()) file["requires-python"] = entry.requires_python;
  if (entry.url.empty() && !entry.metadata_sha256.empty())
    file["core-metadata"] = {{"sha256", entry.metadata_sha256}};
  return file;
}

/// Adds a NAME-VERSION-variants.json for each version that has variants among these wheels, and returns them
/// as entries to link to. Like a wheel, such a file lies in a folder that is named after its contents.
Catalog add_variants_files(const Entries& entries, Pages& pages) {
  std::map<std::string, Strings> texts;
  for (const IndexEntry* entry : entries) {
    if (entry->variant_file.empty()) continue;
    const packaging::WheelName name = packaging::parse_wheel_name(entry->file);
    texts[fmt::format("{}-{}-variants.json", packaging::normalize_name(name.name),
                      packaging::normalize_version(name.version).value_or(name.version))]
        .push_back(entry->variant_file);
  }
  Catalog files;
  for (const auto& [file, parts] : texts) {
    const std::string text = wheel::merge_variant_files(parts);
    files.push_back({.file = file, .sha256 = sha256_hex(text), .size = text.size()});
    pages[files.back().path()] = text;
  }
  return files;
}

void add_flat_page(const std::string& path, const std::string& title, const Entries& entries, Pages& pages) {
  std::string links;
  for (const IndexEntry* entry : entries) links += file_link(*entry, path);
  for (const IndexEntry& file : add_variants_files(entries, pages)) links += file_link(file, path);
  pages[path] = simple_page(title, links);
}

void add_project_pages(const std::string& folder, const std::string& package, const Entries& entries,
                       Pages& pages) {
  const std::string stem = fmt::format("{}/{}/index", folder, package);
  json files = json::array();
  std::set<std::string> versions;
  for (const IndexEntry* entry : entries) {
    files.push_back(file_object(*entry, stem));
    versions.insert(packaging::parse_wheel_name(entry->file).version);
  }
  for (const IndexEntry& file : add_variants_files(entries, pages)) files.push_back(file_object(file, stem));
  add_flat_page(stem + ".html", "Links for " + package, entries, pages);
  pages[stem + ".json"] = json_page({{"name", package}, {"files", std::move(files)}, {"versions", versions}});
}

}  // namespace

Pages simple_pages(const Catalog& catalog) {
  Pages pages;
  for (const auto& [folder, entries] : group_by(entries_of(catalog), &IndexEntry::folder)) {
    std::string links;
    json projects = json::array();
    for (const auto& [package, files] : group_by(entries, &IndexEntry::package)) {
      links +=
          fmt::format("<a href=\"{}/\">{}</a><br>\n", sys::percent_encode(package), escape_html(package));
      projects.push_back({{"name", package}});
      add_project_pages(folder, package, files, pages);
    }
    pages[folder + "/index.html"] = simple_page(entries[0]->title, links);
    pages[folder + "/index.json"] = json_page({{"projects", std::move(projects)}});
  }
  return pages;
}

Pages offer_pages(const Catalog& catalog) {
  Pages pages;
  for (const Offer& offer : offers_of(catalog)) {
    Entries entries = offer.entries();
    for (const auto& [package, files] : group_by(entries, &IndexEntry::package))
      add_flat_page(fmt::format("{}/{}/index.html", offer.path, package), "Links for " + package, files,
                    pages);
    std::erase_if(entries, [](const IndexEntry* entry) { return !entry->variant_file.empty(); });
    add_flat_page(offer.path + "/" + offer_wheels_page, offer.choice->title, entries, pages);
    std::string& requirements = pages[offer.path + "/" + offer_requirements_file];
    for (const std::string& line : requirements_of(offer)) requirements += line + "\n";
  }
  return pages;
}

Pages flat_pages(const Catalog& catalog) {
  std::map<std::string, std::map<std::string, const IndexEntry*>> files_by_page;
  for (const auto& [folder, entries] : group_by(entries_of(catalog), &IndexEntry::folder)) {
    // An entry from before there were flat pages is on the folder's first.
    const Strings names = values_of(entries, &IndexEntry::page);
    for (const IndexEntry* entry : names.empty() ? Entries() : entries) {
      const std::string& page = entry->page.empty() ? names[0] : entry->page;
      if (files_by_page[page].emplace(entry->file, entry).first->second->sha256 == entry->sha256) continue;
      throw Error(fmt::format("{}.html would list two wheels named {}", page, entry->file),
                  "put what tells them apart in `index.page`, or in the wheel's `local_version`");
    }
  }
  Pages pages;
  for (const auto& [page, files] : files_by_page) {
    Entries entries;
    for (const auto& [name, entry] : files) entries.push_back(entry);
    add_flat_page(page + ".html", page, entries, pages);
  }
  return pages;
}

}  // namespace tebuild::publish
