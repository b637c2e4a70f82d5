#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/model/manifest.hpp"
#include "tebuild/sys/http.hpp"

namespace tebuild::publish {

/// What stands for a framework in a choice that is for one of NVIDIA's monthly images.
inline constexpr const char* ngc_framework = "NGC";

/// Something that a user may ask for, and that a wheel answers: a torch and a CUDA, and what else its row
/// has.
struct Choice {
  std::string name;  // the folder that it has without `index.folder`
  std::string title;
  std::string framework;  // "" for none
  std::string framework_version;
  std::string cuda;         // "13.0", "13" or "cpu"; "" for any
  std::string cxx11_abi;    // "true" or "false"; "" for either
  std::string requirement;  // that gives this framework; "" where only an image has it
  std::string index;        // where that is, unless on pip's own index
  Strings pythons;
  Strings needs;  // the wheels that are installed with it, as NAME==VERSION
};

/// One wheel in one folder of the site, each of which is an index. A core or a pure wheel may be in several.
struct IndexEntry {
  std::string folder;   // "torch2.11.0-cu130"
  std::string title;    // "torch 2.11.0, CUDA 13.0"
  std::string package;  // normalised as in PEP 503
  std::string version;
  std::string file;
  std::string sha256;
  std::uint64_t size = 0;
  std::string metadata_sha256;
  std::string requires_python;
  std::string python;       // "" for any
  std::string arch;         // "" for any
  std::string torch;        // the requirement that gives the torch it was built for
  std::string torch_index;  // where that torch is, unless on pip's own index
  std::string url;          // of the release asset, where the site has no copy
  std::string page;         // the flat page that lists it, without ".html"; "" for none

  std::string id;   // of its target, by which a backfill knows that the index has that row
  Strings pythons;  // of a wheel with `shared_by`: all that it serves in this folder

  std::vector<Choice> choices;  // none for a wheel that comes only with others, or that no command names
  bool is_described = false;    // whether the next three were read from the wheel
  Strings requirements;
  std::vector<model::GpuSupport> gpus;  // none for a wheel without kernels
  std::string variant_file;             // its variant.json

  Strings served_pythons() const { return pythons.empty() ? Strings{python} : pythons; }
  std::string key() const { return folder + "/" + file; }
  /// Relative to the site. Wheels that share a name differ in their folder.
  std::string path() const { return "files/" + sha256.substr(0, 16) + "/" + file; }
  /// `site` ends with a slash, and may be relative.
  std::string address_at(const std::string& site) const;
  /// For a page at this path of the site.
  std::string link_from(const std::string& page_path) const;
};

/// Every wheel of a site. It is kept there, so that a later release adds to the earlier ones.
using Catalog = std::vector<IndexEntry>;

/// Whether a folder or a flat page can have this name, which may contain slashes.
bool is_site_name(const std::string& name);

using Entries = std::vector<const IndexEntry*>;
using EntryField = std::string IndexEntry::*;

Entries entries_of(const Catalog& catalog);
/// In order of first appearance.
std::vector<std::pair<std::string, Entries>> group_by(const Entries& entries, EntryField field);
/// The same without the entries, and without the empty value.
Strings values_of(const Entries& entries, EntryField field);

/// Fills in what a wheel itself tells. Its kernels are read once, since a large core is in many folders.
class Describer {
 public:
  /// The manifest of the wheel's build may be empty. It saves reading the kernels.
  void describe(const fs::path& wheel, const model::Manifest& build, IndexEntry& entry);

 private:
  std::map<fs::path, std::vector<model::GpuSupport>> gpus_;
};

/// Describes the entries that an earlier tebuild wrote, where the site in this folder has their wheels.
void describe_copies(const fs::path& site, Catalog& catalog);

/// The GPUs that a build is for. One that runs only part of it, such as a bundled library, counts if the row
/// names it.
std::vector<model::GpuSupport> gpus_meant(std::vector<model::GpuSupport> gpus, const model::Variables& row);

std::string to_text(const Catalog& catalog);
Catalog parse_catalog(const std::string& text, const std::string& origin);

/// Does nothing if `path` has this SHA-256 already. An empty one is not compared.
void download_file(const std::string& url, const fs::path& path, const std::string& sha256);

/// The catalog that is served at `url`. It is empty if nothing is deployed there.
Catalog served_catalog(const std::string& url);
/// Asks for a served catalog, past any cache.
sys::HttpResponse fetch_catalog(const std::string& catalog_url);

/// Throws unless the catalog that is served at `url` has every entry of `written`.
void require_served(const std::string& url, const Catalog& written);

/// Copies the wheels of the index that is served at `url` into `folder`, and returns its catalog, which is
/// empty if nothing is deployed there yet. Throws rather than lose a version, also if the site has no catalog
/// but one of these `pages`.
Catalog download_index(const std::string& url, const fs::path& folder, const Strings& pages);

}  // namespace tebuild::publish
