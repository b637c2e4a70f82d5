#include <gtest/gtest.h>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/table.hpp"

namespace tebuild {
namespace {

TEST(Diagnostic, AnnotationEscapesMessageAndProperties) {
  const Diagnostic finding{.where = {"a,b:c.yaml", 3, 4}, .rule = "r", .message = "100%\n::stop"};
  EXPECT_EQ(as_annotation(finding), "::error file=a%2Cb%3Ac.yaml,line=3,col=4,title=r::100%25%0A::stop\n");
}

TEST(Table, CellsStayInTheirColumn) {
  const Table table{{"k", "v"}, {{"x86_64", "a|b\nc"}}};
  EXPECT_EQ(as_text(table), "k       v\nx86_64  a|b\\nc\n");
  EXPECT_EQ(as_markdown(table), "| k | v |\n| --- | --- |\n| x86_64 | a\\|b\\\\nc |\n");
}

TEST(Text, ShellWordsQuoteWhatAShellWouldRead) {
  EXPECT_EQ(shell_words({"a", "sm=90;100", "it's", ""}), "a 'sm=90;100' 'it'\\''s' ''");
}

}  // namespace
}  // namespace tebuild
