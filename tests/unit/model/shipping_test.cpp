#include "tebuild/model/shipping.hpp"

#include <gtest/gtest.h>

#include "tebuild/model/value_types.hpp"

namespace tebuild::model {

TEST(Size, ReadsDecimalAndBinaryUnits) {
  EXPECT_EQ(parse_size("100MiB"), 104'857'600U);
  EXPECT_EQ(parse_size("1.5 gb"), 1'500'000'000U);
  EXPECT_EQ(parse_size("4096"), 4096U);
  for (const char* text : {"", "MiB", "0", "-1MB", "1.2.3MB", "100M", "1e3", ".", "999999999999999GiB"})
    EXPECT_FALSE(parse_size(text)) << text;
}

TEST(Library, ComesFromCondaForgeOnly) {
  for (const char* text : {"libpng", "libpng >=1.6,<2", "ffmpeg={ffmpeg}"})
    EXPECT_EQ(types::conda_package.as_written(text).problem, "") << text;
  for (const char* text :
       {"other::libpng", "https://example.invalid/libpng.conda", "libpng[channel=x]", "=1"})
    EXPECT_NE(types::conda_package.as_written(text).problem, "") << text;
}

}  // namespace tebuild::model
