#include "tebuild/source/snapshot.hpp"

#include <gtest/gtest.h>

#include <algorithm>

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

TEST(Exclusions, MatchManyDoubleStarsAtOnce) {
  std::string pattern;
  std::string path;
  for (int count = 0; count < 40; ++count) {
    pattern += "**/a/";
    path += "a/a/";
  }
  EXPECT_TRUE(matches_pattern(pattern + "b", path + "b"));
  EXPECT_FALSE(matches_pattern(pattern + "b", path + "c"));
}

using Tracking = SourceFile::Tracking;

struct HostFile {
  std::string path;
  std::int64_t second = 0;
  Tracking tracking = Tracking::untracked;
  std::string start = "text";
};

std::vector<std::int64_t> times_of(const std::vector<HostFile>& files, bool has_git = true) {
  Listing listing;
  if (has_git) listing.repositories[""];
  for (const HostFile& file : files) {
    listing.files.push_back({.path = file.path,
                             .tracking = file.tracking,
                             .is_in_build_folder = file.path.starts_with("build/")});
    listing.files.back().stamp.modified = file.second * 1'000'000'000;
  }
  FileTimes times(listing);
  std::vector<std::int64_t> given;
  for (const SourceFile& file : listing.files) given.push_back(times.of(file, files[given.size()].start));
  return given;
}

bool rises(const std::vector<std::int64_t>& times) {
  return std::ranges::adjacent_find(times, std::greater_equal()) == times.end();
}

TEST(FileTimes, MakeResultsOlderThanTheirInputsWhateverTheHostSays) {
  const std::string header = std::string("\177ELF") + std::string(12, '\0');
  EXPECT_TRUE(rises(times_of({{"build/lib/a.py", 9, Tracking::clean},
                              {"built.stamp", 8, Tracking::untracked, ""},
                              {"liba.so", 7, Tracking::untracked, header + "\3"},
                              {"liba.a", 6, Tracking::untracked, "!<arch>\n"},
                              {"a.o", 5, Tracking::untracked, header + "\1"},
                              {"vendor.o", 4, Tracking::clean, header + "\1"},
                              {"a.cu", 3, Tracking::clean}})));
}

TEST(FileTimes, KeepTheHostsOrderAroundEveryFileThatIsNotAsCommitted) {
  for (const Tracking first : {Tracking::untracked, Tracking::clean, Tracking::changed}) {
    for (const Tracking second : {Tracking::untracked, Tracking::clean, Tracking::changed}) {
      const std::vector<std::int64_t> times = times_of({{"kernel.h", 1, first}, {"kernel.cu", 2, second}});
      if (first == Tracking::clean && second == Tracking::clean) {
        EXPECT_EQ(times, std::vector(2, sys::tar_epoch));
      } else {
        EXPECT_TRUE(rises(times));
      }
    }
  }
}

TEST(FileTimes, TellCopiesOfAHeaderApart) {
  const auto copies = [](std::int64_t second, bool has_git) {
    return times_of(
        {{"a/x.h", 1, Tracking::clean, "#pragma once"}, {"b/x.h", second, Tracking::clean, "#pragma once"}},
        has_git);
  };
  EXPECT_TRUE(rises(copies(1, true)));
  EXPECT_EQ(copies(1, true), copies(0, true));
  EXPECT_TRUE(rises(copies(2, false)));
  EXPECT_FALSE(rises(copies(1, false)));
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
