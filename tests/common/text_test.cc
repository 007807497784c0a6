#include "common/text.h"

#include "common/protocol.h"
#include "gtest/gtest.h"

namespace rdmascope {
namespace {

TEST(TextTest, CleanNameKeepsTextAndEscapesTheRest) {
  EXPECT_EQ(CleanName("RNR sent é✓"), "RNR sent é✓");
  EXPECT_EQ(CleanName("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(CleanName("a\xe2\x80\xaez"), "a\\xe2\\x80\\xaez");
  EXPECT_EQ(CleanName("cut\xe2\x9c"), "cut\\xe2\\x9c");
  EXPECT_EQ(CleanName("\xc2\x9b"), "\\xc2\\x9b");
}

TEST(TextTest, CleanNameCutsBetweenCharacters) {
  const std::string fits(kMaxNameBytes - 1, 'a');
  EXPECT_EQ(CleanName(fits + "é"), fits);
}

TEST(TextTest, UnknownChoiceSuggestsOnlyANearName) {
  const absl::string_view valid[] = {"rate", "increase"};
  EXPECT_EQ(UnknownChoice("function", "RATE", valid),
            "unknown function \"RATE\" (did you mean \"rate\"?); "
            "valid: rate, increase");
  for (const char* swapped : {"arte", "rtae", "raet"}) {
    EXPECT_NE(UnknownChoice("function", swapped, valid).find("mean \"rate\""),
              std::string::npos)
        << swapped;
  }
  EXPECT_EQ(UnknownChoice("function", "aret", valid).find("mean"),
            std::string::npos);
  EXPECT_EQ(UnknownChoice("function", "sum", valid),
            "unknown function \"sum\"; valid: rate, increase");
}

}  // namespace
}  // namespace rdmascope
