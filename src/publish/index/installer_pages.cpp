#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tebuild/base/error.hpp"
#include "tebuild/base/html.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/index/pages.hpp"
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
  if (entry.url.empty())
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
  if (entry.url.empty()) file["core-metadata"] = {{"sha256", entry.metadata_sha256}};
  return file;
}

void add_project_pages(const std::string& stem, const std::string& package, const Entries& entries,
                       Pages& pages) {
  std::string links;
  json files = json::array();
  std::set<std::string> versions;
  for (const IndexEntry* entry : entries) {
    links += file_link(*entry, stem);
    files.push_back(file_object(*entry, stem));
    versions.insert(packaging::parse_wheel_name(entry->file).version);
  }
  pages[stem + ".html"] = simple_page("Links for " + package, links);
  pages[stem + ".json"] = json_page({{"name", package}, {"files", std::move(files)}, {"versions", versions}});
}

}  // namespace

Pages simple_pages(const Catalog& catalog) {
  Pages pages;
  for (const auto& [variant, entries] : group_by(entries_of(catalog), &IndexEntry::variant)) {
    std::string links;
    json projects = json::array();
    for (const auto& [package, files] : group_by(entries, &IndexEntry::package)) {
      links +=
          fmt::format("<a href=\"{}/\">{}</a><br>\n", sys::percent_encode(package), escape_html(package));
      projects.push_back({{"name", package}});
      add_project_pages(fmt::format("{}/{}/index", variant, package), package, files, pages);
    }
    pages[variant + "/index.html"] = simple_page(entries[0]->title, links);
    pages[variant + "/index.json"] = json_page({{"projects", std::move(projects)}});
  }
  return pages;
}

Pages flat_pages(const Catalog& catalog) {
  std::map<std::string, std::map<std::string, const IndexEntry*>> files_by_page;
  for (const auto& [variant, entries] : group_by(entries_of(catalog), &IndexEntry::variant)) {
    // An entry from before there were flat pages is on the variant's first.
    const Strings names = values_of(entries, &IndexEntry::page);
    for (const IndexEntry* entry : names.empty() ? Entries() : entries) {
      const std::string& page = entry->page.empty() ? names[0] : entry->page;
      if (files_by_page[page].emplace(entry->file, entry).first->second->sha256 == entry->sha256) continue;
      throw Error(ExitCode::failed, fmt::format("{}.html would list two wheels named {}", page, entry->file),
                  "put what tells them apart in `index.page`, or in the wheel's `local_version`");
    }
  }
  Pages pages;
  for (const auto& [page, files] : files_by_page) {
    std::string links;
    for (const auto& [name, entry] : files) links += file_link(*entry, page);
    pages[page + ".html"] = simple_page(page, links);
  }
  return pages;
}

}  // namespace tebuild::publish
