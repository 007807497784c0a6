// Keeps a fuzz target honest without libFuzzer: its seeds must reach the
// parser's far end, or fuzzing would test only the first check.

#include <random>

#include "absl/strings/escaping.h"
#include "gtest/gtest.h"
#include "tests/fuzz/target.h"

namespace rdmascope::fuzz {
namespace {

TEST(Fuzz, SeedsAreValidAndTheirMutantsBreakNoPromise) {
  const std::vector<std::string> seeds = Seeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) {
    EXPECT_TRUE(Try(seed)) << absl::CEscape(seed);
  }
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string input = seeds[random() % seeds.size()];
    for (size_t changes = random() % 3; changes-- > 0;) {
      input[random() % input.size()] = static_cast<char>(random());
    }
    if (round % 4 == 0) input.resize(random() % input.size());
    EXPECT_NO_THROW(Try(input)) << absl::CEscape(input);
  }
}

}  // namespace
}  // namespace rdmascope::fuzz
