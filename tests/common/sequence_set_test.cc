#include "common/sequence_set.h"

#include <limits>
#include <random>
#include <set>

#include "gtest/gtest.h"

namespace rdmascope {
namespace {

TEST(SequenceSetTest, AgreesWithASetOfNumbers) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    SequenceSet set;
    std::set<uint64_t> model;
    for (int i = 0; i < 12; ++i) {
      const uint64_t first = random() % 60;
      const uint64_t last = first + random() % 5;
      set.Add(first, last);
      for (uint64_t n = first; n <= last; ++n) model.insert(n);
    }
    size_t runs = 0;
    for (uint64_t n = 0; n < 70; ++n) {
      ASSERT_EQ(set.Contains(n), model.contains(n)) << n;
      runs += model.contains(n) && !model.contains(n + 1);
    }
    ASSERT_EQ(set.ranges().size(), runs);
  }
}

TEST(SequenceSetTest, KeepsTheExtremesApart) {
  constexpr uint64_t kMax = std::numeric_limits<uint64_t>::max();
  SequenceSet set;
  set.Add(kMax);
  set.Add(0);
  EXPECT_EQ(set.ranges(),
            (std::vector<SequenceSet::Range>{{0, 0}, {kMax, kMax}}));
}

}  // namespace
}  // namespace rdmascope
