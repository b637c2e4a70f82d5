#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/base/table.hpp"
#include "tebuild/publish/wheel_set.hpp"

namespace tebuild::publish {

/// One wheel under one name at a destination.
struct Placement {
  std::string name;
  const BuiltWheel* wheel = nullptr;
};
using Placements = std::vector<Placement>;

/// What a destination has already.
struct Inventory {
  std::map<std::string, std::string> sha256;         // by name, at least for the placements
  std::map<std::string, model::Manifest> manifests;  // by name, where the destination keeps them
  /// Of the files that went to the later destinations, where it keeps those too.
  std::map<std::string, model::Manifest> forwarded;
  std::string tag_commit;  // "" where it does not know
};

/// `skip` is for the same bytes, and `keep` for other bytes that stay.
enum class Disposition { upload, replace, skip, keep };

struct Transfer {
  std::string name;
  const BuiltWheel* wheel = nullptr;
  Disposition disposition = Disposition::upload;

  bool sends() const { return disposition == Disposition::upload || disposition == Disposition::replace; }
};
using PublishPlan = std::vector<Transfer>;

struct PublishResult {
  std::map<std::string, std::string> checksums;  // of the set's own files on the release, by asset name
  int stages = 0;                                // the folders that were staged for PyPI
  Table gpus;                                    // what each wheel runs on, and where it was tested
  Strings left_out;                              // the ids of the rows that a backfill could not add
};

/// A place that wheels are published to. Each has a folder of its own. `publish` calls the methods in this
/// order, and only `write` writes.
class Destination {
 public:
  virtual ~Destination() = default;

  /// For messages: "acme/demo@v1.0", an address or a folder.
  virtual std::string label() const = 0;
  virtual bool can_replace() const { return true; }
  /// The message and the `fix:` line for a name that is there with other bytes.
  virtual std::string describe_conflict(const std::string& name) const = 0;
  virtual std::string conflict_fix() const = 0;

  /// What it would refuse, judging by the manifests alone.
  virtual Diagnostics refusals(const WheelSet& /*set*/) const { return {}; }
  /// The wheels that go here, in the order of their upload. The set has been verified.
  virtual Placements place(const WheelSet& set) = 0;
  virtual Inventory read(const Placements& placements) = 0;
  /// Shows it the plan of a later destination.
  virtual void record(const PublishPlan& /*later*/) {}
  /// Throws unless the plan can be carried out, and describes it.
  virtual Table prepare(const PublishPlan& plan) = 0;
  /// Carries the plan out, checks the result, and describes it.
  virtual Table write(const PublishPlan& plan) = 0;
  virtual void report(PublishResult& /*result*/) const {}
};

}  // namespace tebuild::publish
