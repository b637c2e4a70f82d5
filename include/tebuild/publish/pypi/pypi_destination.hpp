#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <string>
#include "tebuild/model/recipe.hpp"
#include "tebuild/publish/destination.hpp"
#include "tebuild/publish/pypi/package_index.hpp"

namespace tebuild::publish {

struct PypiOptions {
  std::optional<std::uint64_t> file_limit;
  /// All that the release has for PyPI, whatever part of it is selected.
  std::vector<model::Target> promised;
  /// The release as its file has it, before --set and any profile.
  matrix::ReleaseMatrix as_written;
  /// Instead of uploading, copy the files into its folders 1, 2, …, which are to be uploaded in that order.
  fs::path stage;
  /// Throws unless the release assets that this sdist's installer downloads are there.
  std::function<void(const BuiltWheel& sdist)> require_assets;
};

/// PyPI, where an upload cannot be undone, or another index with its upload API.
class PypiDestination : public Destination {
 public:
  PypiDestination(const model::Project& project, PackageIndex index, PypiOptions options)
      : project_(project), index_(std::move(index)), options_(std::move(options)) {}

  std::string label() const override { return index_.label(); }
  bool can_replace() const override { return false; }
  std::string describe_conflict(const std::string& name) const override;
  std::string conflict_fix() const override;
  Placements place(const WheelSet& set) override;
  Inventory read(const Placements& placements) override;
  Table prepare(const PublishPlan& plan) override;
  Table write(const PublishPlan& plan) override;

  void report(PublishResult& result) const override { result.stages = stages_; }

 private:
  Diagnostics check_whole_set();
  bool has_arrived(const BuiltWheel& wheel);
  void stage(const PublishPlan& sent);
  void upload(const BuiltWheel& wheel);
  void read_back(const PublishPlan& sent);

  const model::Project& project_;
  PackageIndex index_;
  PypiOptions options_;
  const WheelSet* set_ = nullptr;
  int stages_ = 0;
};

void require_twine();

/// twine reads the credentials itself. An empty `upload_url` leaves the address to it as well. Throws an
/// Error that names the cause, and never shows a password.
void twine_upload(const fs::path& file, const std::string& upload_url);

/// The files of one recipe, which can go up in any order.
struct UploadGroup {
  std::string name;
  model::WheelKind kind = model::WheelKind::extension;
  Strings packages;      // normalised
  Strings requirements;  // their Requires-Dist
  Strings needs;         // names of recipes
};

/// The groups' names, each after what it requires. Where they require each other, a plain requirement counts
/// for more than an extra's or a `needs`; then cores go first, and sdists last.
Strings upload_order(std::vector<UploadGroup> groups);

}  // namespace tebuild::publish
