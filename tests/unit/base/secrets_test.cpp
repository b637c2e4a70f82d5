#include "tebuild/base/secrets.hpp"

#include <gtest/gtest.h>

namespace tebuild {
namespace {

TEST(Secrets, PasswordsInUrlsAreHidden) {
  EXPECT_EQ(hide_passwords("get https://u:p@ss@host/a@b, then http://host/x me@home"),
            "get https://***@host/a@b, then http://host/x me@home");
  EXPECT_EQ(hide_passwords("https://u:pa/ss@host/a"), "https://***@host/a");
  EXPECT_EQ(hide_passwords("http://h:80|layout=flat|bearer-token=a=b|read-only"),
            "http://h:80|layout=flat|bearer-token=***|read-only");
  EXPECT_EQ(hide_passwords("https://h/a.whl?v=1&X-Amz-Signature=ab&sig=cd#sha256=ef"),
            "https://h/a.whl?v=1&X-Amz-Signature=***&sig=***#sha256=ef");
  EXPECT_EQ(hide_passwords("http://h/?next=http://u:p@i/?token=a"), "http://h/?next=http://***@i/?token=***");
}

TEST(Secrets, NothingElseIsHidden) {
  for (const char* text :
       {"git+https://host:8443/a.git@v1", "http://[::1]/a@b", "http://h/?design=a token=b", "://"})
    EXPECT_EQ(hide_passwords(text), text);
  EXPECT_FALSE(has_password("git+ssh://git@host/a.git"));
  EXPECT_TRUE(has_password("ssh://me:pw@host"));
  EXPECT_TRUE(has_password("https://token@host"));
}

}  // namespace
}  // namespace tebuild
