#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "tebuild/publish/destination.hpp"
#include "tebuild/publish/index/folders.hpp"
#include "tebuild/publish/index/pages.hpp"
#include "tebuild/sys/folder_lock.hpp"

namespace tebuild::publish {

/// These add to the release file's `index` section.
struct IndexOptions {
  std::string folder = "site";
  std::string base_url;        // where it will be served; links are relative, so only the commands use it
  bool keep_deployed = false;  // start from what is served there
  bool find_links = false;
  bool link_assets = false;
  std::string repository;  // of those assets, instead of the project's
};

/// A folder of static pip indexes. A placement's name is "FOLDER/FILE".
class IndexDestination : public Destination {
 public:
  IndexDestination(const matrix::ReleaseMatrix& release, IndexOptions options);

  std::string label() const override { return options_.folder; }
  std::string describe_conflict(const std::string& name) const override;
  std::string conflict_fix() const override;
  Placements place(const WheelSet& set) override;
  Inventory read(const Placements& placements) override;
  Table prepare(const PublishPlan& plan) override;
  Table write(const PublishPlan& plan) override;

  /// Throws unless the index's address serves all that the folder has.
  void check_served() const;

 private:
  std::string asset_url(const BuiltWheel& built) const;
  std::size_t place_in(const IndexFolder& folder, Placements& placements);
  void read_site();

  const matrix::ReleaseMatrix& release_;
  IndexOptions options_;
  const WheelSet* set_ = nullptr;
  fs::path folder_;
  std::optional<sys::FolderLock> lock_;  // from reading the catalog to writing it
  Catalog catalog_;
  std::map<std::string, IndexEntry> additions_;  // by placement
  std::set<std::string> replaced_;               // the paths of copies that no entry has any more
  Describer describer_;
  Pages pages_;
  Strings dropped_pages_;  // that the site had, and has no more
  Table table_{{"for", "wheels", "index"}};
};

}  // namespace tebuild::publish
