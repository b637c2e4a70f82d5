#include "tebuild/sys/process.hpp"

#include <gtest/gtest.h>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::sys {
namespace {

TEST(Process, ArgumentsStayText) {
  EXPECT_EQ(run({.argv = {"printf", "%s", "$(a) 'b'\n;c"}}).out, "$(a) 'b'\n;c");
}

TEST(Process, KeepsStreamsApartAndReportsTheStatus) {
  const ProcessResult result = run({.argv = {"sh", "-c", "echo a; echo b >&2; exit 7"}});
  EXPECT_EQ(result.status, 7);
  EXPECT_EQ(result.out, "a\n");
  EXPECT_EQ(result.err, "b\n");
}

TEST(Process, StopsOnRequest) {
  const ProcessResult result = run({.argv = {"sleep", "600"}, .should_stop = [] { return true; }});
  EXPECT_TRUE(result.stopped);
  EXPECT_FALSE(result.ok());
}

TEST(AtomicFile, LeavesNothingUnlessCommitted) {
  const TemporaryFolder folder;
  AtomicFile(folder.path() / "a").write("half");
  EXPECT_TRUE(fs::is_empty(folder.path()));
  write_file(folder.path() / "a", "whole");
  EXPECT_EQ(read_file(folder.path() / "a"), "whole");
}

}  // namespace
}  // namespace tebuild::sys
