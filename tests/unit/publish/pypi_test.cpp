#include <gtest/gtest.h>

#include "tebuild/publish/pypi/pypi_destination.hpp"
#include "tebuild/publish/pypi/simple_page.hpp"

namespace tebuild::publish {
namespace {

using model::WheelKind;

TEST(UploadOrder, AMetapackageFollowsWhatItsExtrasRequire) {
  EXPECT_EQ(upload_order({{"sdist", WheelKind::sdist, {"te_torch"}},
                          {"meta", WheelKind::pure, {"te"}, {"te-cu13==1.0; extra == 'core'"}},
                          {"core", WheelKind::core, {"te_cu12", "te_cu13"}, {}, {"meta"}}}),
            (Strings{"core", "meta", "sdist"}));
}

TEST(UploadOrder, APlainRequirementGoesFirstWhateverItsKind) {
  EXPECT_EQ(upload_order({{"core", WheelKind::core, {"te_cu13"}, {"te==1.0"}},
                          {"meta", WheelKind::pure, {"te"}, {"te_cu13; extra == 'core'"}}}),
            (Strings{"meta", "core"}));
  EXPECT_EQ(upload_order(
                {{"meta", WheelKind::pure, {"te"}, {"te_torch"}}, {"sdist", WheelKind::sdist, {"te_torch"}}}),
            (Strings{"sdist", "meta"}));
}

TEST(SimplePage, ReadsHtml) {
  const ListedFiles files = parse_simple_page(
      "<a href='../../f/a.whl#sha256=AB' data-requires-python=\">=3.9\">a.whl</a><br>\n"
      "<a data-yanked=\"\" href=\"/b.tar.gz#md5=00\">\n b.tar.gz </a><a href=",
      "text/html", "http://example.org/simple/a/");
  ASSERT_EQ(files.size(), 2U);
  EXPECT_EQ((Strings{files[0].name, files[0].url, files[0].sha256, files[1].name, files[1].sha256}),
            (Strings{"a.whl", "http://example.org/f/a.whl", "ab", "b.tar.gz", ""}));
  EXPECT_TRUE(files[1].yanked && !files[0].yanked);
}

}  // namespace
}  // namespace tebuild::publish
