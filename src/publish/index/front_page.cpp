#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/table.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/manylinux.hpp"
#include "tebuild/publish/index/install_command.hpp"
#include "tebuild/publish/index/pages.hpp"
#include "tebuild/wheel/gpus.hpp"

namespace tebuild::publish {
namespace {

/// The page's script puts its own address in the place of this.
constexpr const char* unknown_site = "THIS-PAGE/";

std::string table_row(const std::string& heading, const Strings& cells, const char* tag = "td") {
  std::string row = "<tr><th>" + heading + "</th>";
  for (const std::string& cell : cells) row += fmt::format("<{0}>{1}</{0}>", tag, cell.empty() ? "–" : cell);
  return row + "</tr>\n";
}

std::string framed_table(const std::string& rows) {
  return "<div class=\"scroll\"><table>\n" + rows + "</table></div>\n";
}

void add_once(Strings& values, const std::string& value) {
  if (!contains(values, value)) values.push_back(value);
}

/// The Pythons that the offer was built for, by arch. An empty one of either stands for any.
std::map<std::string, Strings> pythons_by_arch(const Offer& offer) {
  std::map<std::string, Strings> pythons;
  for (const OfferedPackage& package : offer.packages) {
    for (const OfferedWheel& offered : package.wheels) {
      if (offered.choice == nullptr) continue;
      Strings& known = pythons[packaging::platforms_of(offered.name.platform_tag).front().arch];
      for (const std::string& python : offered.choice->pythons) {
        // A row with an image does not say its Python.
        const bool is_in_tags = python.empty() && offered.pythons.size() == 1;
        add_once(known, is_in_tags ? fmt::format("3.{}", offered.pythons[0])
                                   : packaging::minor_version(python) + (python.ends_with('t') ? "t" : ""));
      }
      std::ranges::stable_sort(known, packaging::numbers_less);
    }
  }
  return pythons;
}

std::string gpu_item(unsigned sm, const Fit& fit) {
  return fmt::format("<li data-gpu=\"{}\" data-quality=\"{}\">{}{}{}{}</li>", sm, fit.quality(),
                     escape_html(gpu_name(sm)), fit.from_ptx ? ", compiled at first use" : "",
                     fit.is_partial ? ", without some kernels" : "",
                     fit.has_unknown_driver ? ", perhaps with a later driver" : "");
}

std::string driver_heading(unsigned driver) {
  return driver == 0 ? "" : fmt::format("Driver {} or later", driver);
}

/// The GPUs on which the installer's choice runs, under their oldest drivers; "" if there is no such choice.
std::string gpu_list(const Offer& offer, Machine machine, Installer installer) {
  const Entries entries = offer.entries();
  if (!offer.has_variants() &&
      std::ranges::all_of(entries, [](const IndexEntry* entry) { return entry->gpus.empty(); })) {
    const Fit fit = fit_of(offer, machine, installer);
    if (!fit.misses.empty()) return {};
    const char* words = offer.choice->cuda == "cpu" ? "Uses no GPU"
                        : std::ranges::all_of(entries, &IndexEntry::is_described)
                            ? "Not limited to some GPUs by code of its own"
                            : "Its GPUs are not recorded";
    return fmt::format("<dt>{}</dt><dd><ul><li data-gpu=\"{}\" data-quality=\"0\">{}</li></ul></dd>",
                       driver_heading(fit.oldest_driver), offer.choice->cuda == "cpu" ? "none" : "*", words);
  }
  std::set<unsigned> drivers = {0};
  for (const IndexEntry* entry : entries) {
    for (const model::GpuSupport& gpu : entry->gpus) drivers.insert(gpu.driver);
  }
  std::map<unsigned, std::string> by_driver;
  for (const wheel::Gpu& gpu : wheel::known_gpus()) {
    machine.gpus = {{gpu.sm}};
    std::optional<Fit> best;
    // With a driver that is too old for its variant, uv falls back on the plain wheel, which may run.
    for (const unsigned driver : drivers) {
      machine.driver = driver;
      const Fit fit = fit_of(offer, machine, installer);
      if (fit.misses.empty() && (!best || fit.oldest_driver < best->oldest_driver)) best = fit;
      if (!offer.has_variants()) break;
    }
    if (best) by_driver[best->oldest_driver] += gpu_item(gpu.sm, *best);
  }
  std::string text;
  for (const auto& [driver, items] : by_driver)
    text += fmt::format("<dt>{}</dt><dd><ul>{}</ul></dd>", driver_heading(driver), items);
  return text;
}

/// The machines on which one installer gives the same list of GPUs.
struct Platforms {
  Strings arches;
  Strings pythons;
  std::string gpus;

  bool operator==(const Platforms&) const = default;
};

std::vector<Platforms> platforms_for(const Offer& offer, Installer installer) {
  std::vector<Platforms> all;
  for (const auto& [arch, pythons] : pythons_by_arch(offer)) {
    std::vector<Platforms> own;
    for (const std::string& python : pythons) {
      const std::string gpus = gpu_list(offer, {.python = python, .arch = arch}, installer);
      if (gpus.empty()) continue;
      auto same = std::ranges::find(own, gpus, &Platforms::gpus);
      if (same == own.end()) same = own.insert(same, {{arch}, {}, gpus});
      same->pythons.push_back(python);
    }
    for (const Platforms& one : own) {
      const auto same = std::ranges::find_if(all, [&](const Platforms& other) {
        return other.pythons == one.pythons && other.gpus == one.gpus;
      });
      if (same == all.end())
        all.push_back(one);
      else
        same->arches.push_back(arch);
    }
  }
  return all;
}

std::string platform_blocks(const std::vector<Platforms>& platforms, const char* installers) {
  std::string text;
  for (const Platforms& one : platforms) {
    const std::string arches = escape_html(join(one.arches, " ")),
                      pythons = escape_html(join(one.pythons, " "));
    text += fmt::format(
        "<div class=\"runs {}\" data-arch=\"{}\" data-python=\"{}\"><h3>{}{}</h3><dl>{}</dl></div>\n",
        installers, arches, pythons,
        arches.empty() ? "Any CPU" : "Linux on " + replace_all(arches, " ", " or "),
        pythons.empty() ? "" : ", Python " + replace_all(pythons, " ", ", "), one.gpus);
  }
  return text;
}

std::string command_block(const Offer& offer, Installer installer, const std::string& base_url) {
  const std::string command = escape_html(
      install_command(offer, *offer.choice, installer, base_url.empty() ? unknown_site : base_url));
  return fmt::format(
      "<div class=\"command {}\"><pre><code>{}</code></pre></div>\n", name_of(installer),
      base_url.empty()
          ? replace_all(command, unknown_site, fmt::format("<span class=\"site\">{}</span>", unknown_site))
          : command);
}

std::string file_list(const Offer& offer) {
  const Entries entries = offer.entries();
  std::string items;
  for (const IndexEntry* entry : entries) {
    items += fmt::format("<li><a href=\"{}\">{}</a> {}</li>\n", escape_html(entry->link_from("")),
                         escape_html(entry->file), human_size(entry->size));
  }
  return fmt::format("<details class=\"files\"><summary>Files ({})</summary><ul>\n{}</ul></details>\n",
                     entries.size(), items);
}

/// What the picker calls the offer's framework. Only another one than the default has its name in the value.
std::string framework_label(const Choice& choice) {
  if (choice.framework.empty()) return "none";
  return (choice.framework == model::default_framework().name ? "" : choice.framework + " ") +
         choice.framework_version;
}

/// An offer, with what the page calls it.
struct Listing {
  const Offer* offer = nullptr;
  std::string anchor;
  std::string title;
};

/// Offers of one version with the same title differ in their local versions.
std::vector<Listing> listings_of(const Offers& offers) {
  std::vector<Listing> listings;
  std::map<Strings, int> uses;
  for (const Offer& offer : offers) ++uses[{offer.version, offer.choice->title}];
  std::set<std::string> anchors;
  for (const Offer& offer : offers) {
    const std::string anchor = offer.version + "-" + offer.folder;
    const bool is_alone = uses.at({offer.version, offer.choice->title}) == 1;
    listings.push_back({&offer, escape_html(anchors.insert(anchor).second ? anchor : offer.path),
                        escape_html(offer.choice->title + (is_alone ? "" : ", " + offer.packages[0].pin()))});
  }
  return listings;
}

std::string section_of(const Listing& listing, const std::string& base_url) {
  const Offer& offer = *listing.offer;
  const std::vector<Platforms> with_pip = platforms_for(offer, Installer::pip);
  const std::vector<Platforms> with_uv =
      offer.has_variants() ? platforms_for(offer, Installer::uv) : with_pip;
  std::string text = command_block(offer, Installer::uv, base_url);
  if (offer.has_variants())
    text += "<p class=\"uv\">uv 0.14 or later picks the wheel variant for your GPU and driver.</p>\n";
  if (with_pip.empty() && offer.has_variants())
    text +=
        "<p class=\"pip pyproject\">These are wheel variants, which only <code>uv pip</code> installs. "
        "Choose uv.</p>\n";
  else
    text +=
        command_block(offer, Installer::pip, base_url) + command_block(offer, Installer::pyproject, base_url);
  text += with_pip == with_uv ? platform_blocks(with_pip, "pip uv pyproject")
                              : platform_blocks(with_pip, "pip pyproject") + platform_blocks(with_uv, "uv");
  if (!with_pip.empty() && with_pip != with_uv)
    text +=
        "<p class=\"pip pyproject\">uv can also install this build's wheel variants. Choose it to see their "
        "GPUs.</p>\n";
  return fmt::format(
      "<section id=\"{}\" data-version=\"{}\" data-framework=\"{}\" data-cuda=\"{}\" "
      "data-package=\"{}\">\n<h2>{}</h2>\n{}{}</section>\n",
      listing.anchor, escape_html(offer.version), escape_html(framework_label(*offer.choice)),
      escape_html(offer.choice->cuda), escape_html(offer.packages[0].name), listing.title, text,
      file_list(offer));
}

/// Which arches there are for each offer and Python.
std::string overview(const std::vector<Listing>& listings) {
  Strings pythons;
  for (const Listing& listing : listings) {
    for (const auto& [arch, own] : pythons_by_arch(*listing.offer)) {
      for (const std::string& python : own) add_once(pythons, python);
    }
  }
  std::ranges::stable_sort(pythons, packaging::numbers_less);
  if (pythons.size() > 1) std::erase(pythons, "");
  Strings header;
  for (const std::string& python : pythons)
    header.push_back(python.empty() ? "Any Python" : "Python " + escape_html(python));
  std::string rows = table_row("", header, "th");
  for (const Listing& listing : listings) {
    const auto by_arch = pythons_by_arch(*listing.offer);
    Strings cells;
    for (const std::string& python : pythons) {
      Strings arches;
      for (const auto& [arch, own] : by_arch) {
        if (contains(own, python) || contains(own, "")) arches.push_back(arch.empty() ? "any" : arch);
      }
      cells.push_back(escape_html(join(arches, ", ")));
    }
    rows += table_row(fmt::format("<a href=\"#{}\">{}</a>", listing.anchor, listing.title), cells);
  }
  return "<details class=\"overview\" open><summary>All builds</summary>\n" + framed_table(rows) +
         "</details>\n";
}

std::string gpu_options() {
  std::string options;
  for (const wheel::Gpu& gpu : wheel::known_gpus())
    options += fmt::format("<option value=\"{}\">{}</option>", gpu.sm, escape_html(gpu_name(gpu.sm)));
  return options;
}

}  // namespace

std::string front_page(const Catalog& catalog, const std::string& project, const std::string& base_url) {
  const Offers offers = current_offers(catalog);
  std::vector<std::vector<Listing>> versions;
  for (const Listing& listing : listings_of(offers)) {
    if (versions.empty() || versions.back()[0].offer->version != listing.offer->version)
      versions.emplace_back();
    versions.back().push_back(listing);
  }
  // The newest final release leads, since a site with nightlies always has later versions.
  const auto is_final = [](const std::vector<Listing>& listings) {
    return !packaging::parse_version(listings[0].offer->version)
                .value_or(packaging::Version())
                .is_prerelease();
  };
  if (const auto lead = std::ranges::find_if(versions, is_final); lead != versions.end())
    std::rotate(versions.begin(), lead, lead + 1);
  std::string body;
  for (const std::vector<Listing>& listings : versions) {
    std::string part = listings.size() > 1 ? overview(listings) : "";
    for (const Listing& listing : listings) part += section_of(listing, base_url);
    body += fmt::format(
        "<details class=\"version\" data-version=\"{0}\"{1}>\n<summary>Version "
        "{0}</summary>\n{2}</details>\n",
        escape_html(listings[0].offer->version), body.empty() ? " open" : "", part);
  }
  const std::string note =
      "<noscript><p>Put this page's address in the place of <code>THIS-PAGE/</code>.</p></noscript>\n";
  return model::expand(
      std::string(embedded_file("data/index-page.html")),
      {{"project", escape_html(project)},
       {"version", escape_html(offers.empty() ? catalog.at(0).version : versions[0][0].offer->version)},
       {"framework", model::default_framework().name},
       {"gpus", gpu_options()},
       {"body", (base_url.empty() ? note : "") + body},
       {"script", std::string(embedded_file("data/index-page.js"))}});
}

}  // namespace tebuild::publish
