#include "tebuild/source/snapshot.hpp"

#include <gtest/gtest.h>

#include "tebuild/source/file_times.hpp"
#include "tebuild/source/source_archive.hpp"
#include "tebuild/sys/archive_reader.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::source {
namespace {

TEST(Exclusions, MatchPatternsNameByName) {
  for (const char* pattern : {"a/b/c.png", "a/*/c.*", "**/c.png", "a/**", "a/**/b/**/*.png", "a/[ab]/?.png"})
    EXPECT_TRUE(matches_pattern(pattern, "a/b/c.png")) << pattern;
  for (const char* pattern : {"*.png", "a/*.png", "b/c.png", "a/b/c", "**/a.png"})
    EXPECT_FALSE(matches_pattern(pattern, "a/b/c.png")) << pattern;
  EXPECT_TRUE(matches_pattern("[id]", "[id]"));
}

TEST(FileTimes, MakeResultsOlderThanTheirInputsWhateverTheHostSays) {
  using Tracking = SourceFile::Tracking;
  const std::string header = std::string("\177ELF") + std::string(12, '\0');
  std::vector<SourceFile> files = {
      {.path = "build/lib/a.py", .tracking = Tracking::clean, .is_in_build_folder = true},
      {.path = "liba.so"},
      {.path = "liba.a"},
      {.path = "a.o"},
      {.path = "vendor.o", .tracking = Tracking::clean},
      {.path = "a.cu", .tracking = Tracking::clean},
      {.path = "a.in", .tracking = Tracking::changed}};
  const Strings starts = {"", header + "\3", "!<arch>\n", header + "\1", header + "\1", "", ""};
  std::int64_t host_time = 100;
  for (SourceFile& file : files) file.stamp.modified = host_time--;
  const FileTimes times(files);
  for (std::size_t index = 1; index < files.size(); ++index)
    EXPECT_LT(times.of(files[index - 1], starts[index - 1]), times.of(files[index], starts[index]))
        << files[index].path;
  for (const Tracking tracking : {Tracking::untracked, Tracking::clean, Tracking::changed})
    EXPECT_EQ(times.of({.path = "b.cuh", .tracking = tracking}, ""), sys::tar_epoch);
}

class SnapshotOfFolder : public testing::Test {
 protected:
  void write(const std::string& text) const {
    sys::write_file(source / "a.c", text);
    sys::pause_for(0.03);  // until the digest may be cached
  }

  Snapshot take(bool is_built) const {
    return take_folder(source, {.exclusions = {.cache = work.path() / "cache"},
                                .scratch = work.path(),
                                .is_built = [=](const Snapshot&) { return is_built; }});
  }

  static std::string packed(const Snapshot& snapshot) {
    const sys::TemporaryFolder unpacked;
    sys::ArchiveReader(snapshot.archive->file()).unpack_into(unpacked.path());
    return sys::read_file(unpacked.path() / "project/a.c");
  }

  sys::TemporaryFolder work;
  fs::path source = work.path() / "source";
};

TEST_F(SnapshotOfFolder, KeepsWhatItsDigestIsOf) {
  write("one");
  const Snapshot first = take(false);
  const Snapshot again = take(false);
  write("two");
  EXPECT_EQ(packed(first), "one");
  EXPECT_EQ(packed(again), "one");
  EXPECT_EQ(again.digest, first.digest);
  EXPECT_NE(take(true).digest, first.digest);
}

TEST_F(SnapshotOfFolder, NoticesAnEditThatKeepsSizeAndTime) {
  write("one");
  const std::string before = take(true).digest;
  const fs::file_time_type time = fs::last_write_time(source / "a.c");
  fs::resize_file(source / "a.c", 0);
  sys::append_to_file(source / "a.c", "two");
  fs::last_write_time(source / "a.c", time);
  EXPECT_NE(take(true).digest, before);
}

TEST_F(SnapshotOfFolder, RefusesALateCopyOfOtherFiles) {
  write("one");
  take(true);
  EXPECT_EQ(packed(take(true)), "one");
  const Snapshot uncopied = take(true);
  write("two");
  EXPECT_THROW(uncopied.archive->file(), EditedMeanwhile);
}

}  // namespace
}  // namespace tebuild::source
