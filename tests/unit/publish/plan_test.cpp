#include <gtest/gtest.h>

#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/publish/publish.hpp"

namespace tebuild::publish {
namespace {

class FakeDestination : public Destination {
 public:
  FakeDestination(std::string name, Strings& writes) : name_(std::move(name)), writes_(writes) {}

  std::string label() const override { return name_; }
  bool can_replace() const override { return replaces; }
  std::string describe_conflict(const std::string& name) const override { return name; }
  std::string conflict_fix() const override { return {}; }
  Placements place(const WheelSet& set) override {
    Placements placements;
    for (const BuiltWheel& wheel : set.wheels) placements.push_back({wheel.manifest.asset, &wheel});
    return placements;
  }
  Inventory read(const Placements& /*placements*/) override { return inventory; }
  Table prepare(const PublishPlan& /*plan*/) override { return {}; }
  Table write(const PublishPlan& plan) override {
    for (const Transfer& transfer : plan) {
      if (transfer.sends()) writes_.push_back(name_ + ":" + transfer.name);
    }
    return {};
  }

  void add(const model::Manifest& manifest) {
    inventory.sha256[manifest.asset] = manifest.sha256;
    inventory.manifests[manifest.asset] = manifest;
  }

  Inventory inventory{.tag_commit = "aaa"};
  bool replaces = true;

 private:
  std::string name_;
  Strings& writes_;
};

class PublishPlanTest : public testing::Test {
 protected:
  PublishPlanTest() {
    release.project.source = "not-a-folder";
    release.project.folder = "/not-a-folder";
    for (const std::string name : {"core", "ext"}) {
      const model::Target target{.id = name, .recipe = std::make_shared<model::Recipe>(model::Recipe{name})};
      release.universe.push_back(target);
      set.wheels.push_back({target,
                            {.id = name,
                             .wheel = name,
                             .version = "1.0",
                             .asset = name,
                             .sha256 = "new",
                             .recipe = model::recipe_digest(*target.recipe),
                             .source = {{"revision", "aaa (v1.0)"}}}});
    }
  }

  model::Manifest& core() { return set.wheels[0].manifest; }

  model::Manifest earlier_core() {
    model::Manifest manifest = core();
    manifest.sha256 = "old";
    return manifest;
  }

  /// The rules of the errors that stopped it.
  Strings run() {
    Strings rules;
    writes.clear();
    try {
      deliver(release, set, {&first, &second}, policy, [](const Destination&, const Table&) {});
    } catch (const FindingsError& error) {
      for (const Diagnostic& each : error.findings()) {
        if (each.severity == Severity::error) rules.push_back(each.rule);
      }
      EXPECT_EQ(writes, Strings());
    }
    return rules;
  }

  matrix::ReleaseMatrix release;
  WheelSet set;
  PublishPolicy policy{.tag = "v1.0"};
  Strings writes;
  FakeDestination first{"1", writes};
  FakeDestination second{"2", writes};
};

TEST_F(PublishPlanTest, WritesInOrderAndSkipsIdenticalFiles) {
  second.add(core());
  EXPECT_EQ(run(), Strings());
  EXPECT_EQ(writes, (Strings{"1:core", "1:ext", "2:ext"}));
  policy.dry_run = true;
  run();
  EXPECT_EQ(writes, Strings());
}

TEST_F(PublishPlanTest, AConflictAtTheLastDestinationStopsTheFirst) {
  second.add(earlier_core());
  EXPECT_EQ(run(), Strings{"different-asset"});
  policy.on_conflict = OnConflict::keep;
  run();
  EXPECT_EQ(writes, (Strings{"1:core", "1:ext", "2:ext"}));
  policy.on_conflict = OnConflict::replace;
  run();
  EXPECT_EQ(writes.size(), 4U);
  second.replaces = false;
  EXPECT_EQ(run(), Strings{"different-asset"});
}

TEST_F(PublishPlanTest, AKeptWheelMustHaveTheNewGpus) {
  first.add(earlier_core());
  core().row["sm"] = "100";
  policy.on_conflict = OnConflict::keep;
  EXPECT_EQ(run(), Strings{"fewer-gpus"});
}

TEST_F(PublishPlanTest, RefusesOnlyKnownDifferences) {
  core().source = {{"revision", "bbb"}, {"dirty", "true"}};
  EXPECT_EQ(run(), (Strings{"dirty-source", "other-commit"}));
  policy.allow_mismatch = true;
  EXPECT_EQ(run(), Strings());
  policy.allow_mismatch = false;
  core().source = {};
  core().recipe = "";
  EXPECT_EQ(run(), Strings());
}

TEST_F(PublishPlanTest, APublishedCommitCountsUnlessItsFileIsReplacedOrOfAnotherVersion) {
  model::Manifest old = earlier_core();
  old.source["revision"] = "bbb";
  first.add(old);
  first.inventory.tag_commit = second.inventory.tag_commit = "";
  policy.on_conflict = OnConflict::keep;
  EXPECT_EQ(run(), Strings{"other-commit"});
  policy.on_conflict = OnConflict::replace;
  EXPECT_EQ(run(), Strings());
  old.asset = "core-0.9";
  old.version = "0.9";
  first.add(old);
  EXPECT_EQ(run(), Strings());
}

TEST_F(PublishPlanTest, ARollingTagNamesNoCommit) {
  release.project.tag = policy.tag = "nightly";
  first.inventory.tag_commit = second.inventory.tag_commit = "bbb";
  EXPECT_EQ(run(), Strings());
}

}  // namespace
}  // namespace tebuild::publish
