#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/publish/destination.hpp"
#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/github/release_state.hpp"

namespace tebuild::publish {

struct GitHubOptions {
  std::string tag;
  bool create = false;    // make a draft if there is no release, and publish a draft once it is complete
  bool whole_set = true;  // a part of the set never publishes a draft, which might then be immutable
  std::string images;     // to record, as in ReleaseRecords
};

/// The assets of a GitHub release, with the two records that describe them.
class GitHubDestination : public Destination {
 public:
  GitHubDestination(const model::Project& project, github::Repository repository, GitHubOptions options)
      : project_(project), repository_(std::move(repository)), options_(std::move(options)) {}

  std::string label() const override { return release_label(repository_, options_.tag); }
  std::string describe_conflict(const std::string& name) const override;
  std::string conflict_fix() const override;
  Diagnostics refusals(const WheelSet& set) const override;
  Placements place(const WheelSet& set) override;
  Inventory read(const Placements& placements) override;
  void record(const PublishPlan& later) override;
  Table prepare(const PublishPlan& plan) override;
  Table write(const PublishPlan& plan) override;

  void report(PublishResult& result) const override;

 private:
  struct AssetChange {
    Disposition disposition = Disposition::upload;
    github::Upload file;  // what the release must have in the end
    github::Asset old;    // what it has now, unless this is an `upload`
  };

  void adopt_orphaned_replacements();
  void plan_wheel(const Transfer& transfer);
  void plan_debug_symbols(const BuiltWheel& built);
  void plan_file(const github::Upload& file);
  void plan_record(const std::string& name, const std::string& text);
  void plan_cleanup();
  Table table(bool done) const;
  github::Asset send(const AssetChange& change);
  void read_back(const std::map<std::uint64_t, std::string>& proven);
  bool is_newest_release();

  const model::Project& project_;
  github::Repository repository_;
  GitHubOptions options_;
  const WheelSet* set_ = nullptr;

  ReleaseState state_;
  ReleaseRecords records_;
  github::Assets orphans_;    // whole replacements whose old asset is gone, under their final names
  github::Assets leftovers_;  // of uploads that did not end
  github::Assets expired_;    // by --keep
  std::vector<AssetChange> changes_;
};

}  // namespace tebuild::publish
