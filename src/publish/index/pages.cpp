#include "tebuild/publish/index/pages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/error.hpp"
#include "tebuild/base/table.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/version.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

Entries where(Entries entries, EntryField field, const std::string& value) {
  std::erase_if(entries, [&](const IndexEntry* entry) { return entry->*field != value; });
  return entries;
}

Entries for_python(Entries entries, const std::string& python) {
  std::erase_if(entries, [&](const IndexEntry* entry) { return !contains(entry->served_pythons(), python); });
  return entries;
}

std::string table_row(const std::string& heading, const Strings& cells, const char* tag = "td") {
  std::string row = "<tr><th>" + heading + "</th>";
  for (const std::string& cell : cells) row += fmt::format("<{0}>{1}</{0}>", tag, cell.empty() ? "–" : cell);
  return row + "</tr>\n";
}

std::string framed_table(const std::string& rows) {
  return "<div class=\"scroll\"><table>\n" + rows + "</table></div>\n";
}

Strings pythons_of(const Entries& entries) {
  Strings pythons;
  for (const IndexEntry* entry : entries) {
    for (const std::string& python : entry->served_pythons()) {
      if (!python.empty() && !contains(pythons, python)) pythons.push_back(python);
    }
  }
  std::ranges::stable_sort(pythons, packaging::numbers_less);
  return pythons;
}

std::string anchor_of(const IndexEntry& entry) { return escape_html(entry.version + "-" + entry.variant); }

/// Which arches there are for each variant and Python.
std::string overview(const Entries& entries) {
  const Strings pythons = pythons_of(entries);
  if (pythons.empty()) return {};
  Strings header;
  for (const std::string& python : pythons) header.push_back("Python " + escape_html(python));
  std::string rows = table_row("", header, "th");
  for (const auto& [name, variant] : group_by(entries, &IndexEntry::variant)) {
    Strings cells;
    for (const std::string& python : pythons) {
      const Entries usable = pythons_of(variant).empty() ? variant : for_python(variant, python);
      cells.push_back(escape_html(join(values_of(usable, &IndexEntry::arch), ", ")));
    }
    rows += table_row(
        fmt::format("<a href=\"#{}\">{}</a>", anchor_of(*variant[0]), escape_html(variant[0]->title)), cells);
  }
  return framed_table(rows);
}

std::string download_cell(const Entries& entries, const std::string& arch) {
  for (const IndexEntry* entry : entries) {
    if (entry->arch != arch && !entry->arch.empty()) continue;
    return fmt::format("<a href=\"{}\" title=\"{}\">{}</a>", escape_html(entry->link_from("")),
                       escape_html(entry->file), human_size(entry->size));
  }
  return {};
}

/// A row for each package and Python, and a column for each arch.
std::string wheel_grid(const Entries& variant) {
  Strings arches = values_of(variant, &IndexEntry::arch);
  if (arches.empty()) arches = {"any"};
  Strings header = {"Python"};
  for (const std::string& arch : arches) header.push_back(escape_html(arch));
  std::string rows = table_row("Package", header, "th");
  for (const auto& [name, package] : group_by(variant, &IndexEntry::package)) {
    Strings pythons = pythons_of(package);
    if (pythons.empty()) pythons = {""};
    for (const std::string& python : pythons) {
      Strings cells = {python.empty() ? "any" : escape_html(python)};
      for (const std::string& arch : arches) {
        cells.push_back(download_cell(for_python(package, python), arch));
      }
      rows += table_row(escape_html(name), cells);
    }
  }
  return framed_table(rows);
}

std::string install_command(const Entries& variant, const std::string& base_url) {
  Strings wanted;
  for (const std::string& package : values_of(variant, &IndexEntry::package)) {
    wanted.push_back(package + "==" + variant[0]->version);
  }
  // PyPI may have the right torch for one arch only, while torch's own index has it for all.
  const Strings indexes = values_of(variant, &IndexEntry::torch_index);
  const Strings torch = values_of(where(variant, &IndexEntry::torch_index, indexes.empty() ? "" : indexes[0]),
                                  &IndexEntry::torch);
  if (torch.size() == 1) wanted.push_back(torch[0]);
  const std::string site =
      base_url.empty() ? "<span class=\"site\">THIS-PAGE/</span>" : escape_html(shell_words({base_url}));
  std::string command = fmt::format("pip install {} \\\n  --extra-index-url {}{}/",
                                    escape_html(shell_words(wanted)), site, escape_html(variant[0]->variant));
  if (!indexes.empty()) command += " \\\n  --extra-index-url " + escape_html(shell_words({indexes[0]}));
  return command;
}

std::string version_part(const Entries& entries, const std::string& base_url) {
  std::string text = overview(entries);
  for (const auto& [name, variant] : group_by(entries, &IndexEntry::variant)) {
    text += fmt::format("<section id=\"{}\">\n<h2>{}</h2>\n<pre><code>{}</code></pre>\n{}</section>\n",
                        anchor_of(*variant[0]), escape_html(variant[0]->title),
                        install_command(variant, base_url), wheel_grid(variant));
  }
  return text;
}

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

std::string front_page(const Catalog& catalog, const std::string& project, const std::string& base_url) {
  auto versions = group_by(entries_of(catalog), &IndexEntry::version);
  std::ranges::stable_sort(versions, [](const auto& left, const auto& right) {
    return std::is_gt(packaging::compare_versions(left.first, right.first));
  });
  std::string body;
  for (const auto& [version, entries] : versions) {
    const std::string part = version_part(entries, base_url);
    body += body.empty() ? part
                         : fmt::format("<details>\n<summary>Version {}</summary>\n{}</details>\n",
                                       escape_html(version), part);
  }
  return model::expand(
      std::string(embedded_file("data/index-page.html")),
      {{"project", escape_html(project)}, {"version", escape_html(versions.at(0).first)}, {"body", body}});
}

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
      throw Error(fmt::format("{}.html would list two wheels named {}", page, entry->file),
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
