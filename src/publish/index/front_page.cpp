#include "tebuild/publish/index/pages.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/html.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/version.hpp"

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

}  // namespace tebuild::publish
