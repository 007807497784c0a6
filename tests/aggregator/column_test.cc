#include "aggregator/store/column.h"

#include <algorithm>
#include <random>

#include "tests/support/assertions.h"

namespace rdmascope {
namespace {

std::string Encode(const std::vector<uint64_t>& values) {
  std::string bytes;
  EncodeColumn(values, bytes);
  return bytes;
}

// Steps of any width, often or seldom, up only or both ways.
std::vector<uint64_t> RandomValues(std::mt19937_64& random) {
  std::vector<uint64_t> values(1 + random() % 400, random() >> random() % 64);
  const unsigned shift = random() % 64;
  const unsigned one_in = 1 + random() % 2 * (random() % 40);
  const bool falls = random() % 2 == 0;
  for (size_t i = 1; i < values.size(); ++i) {
    const uint64_t step = random() % one_in == 0 ? random() >> shift : 0;
    values[i] = values[i - 1] + (falls && random() % 2 == 0 ? -step : step);
  }
  return values;
}

TEST(ColumnTest, KeepsAnyValuesAndSummarisesThem) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::vector<uint64_t> values = RandomValues(random);
    const std::string bytes = Encode(values);
    const Column column = Must(Column::Parse(bytes, values.size()));
    std::vector<uint64_t> decoded;
    ASSERT_OK(column.Decode(decoded));
    ASSERT_EQ(decoded, values) << round;
    ASSERT_EQ(column.first(), values.front());
    ASSERT_EQ(column.last(), values.back());
    ASSERT_EQ(column.never_falls(), std::ranges::is_sorted(values));
    ASSERT_EQ(column.constant(),
              std::ranges::min(values) == std::ranges::max(values));
  }
}

TEST(ColumnTest, WritesTheDocumentedBytes) {
  EXPECT_EQ(Encode({300, 300, 300}), "\x04\xac\x02");
  // Differences 10, 13 and 11: base 10, then 0, 3 and 1 in two bits each.
  EXPECT_EQ(Encode({1, 11, 24, 35}), "\x05\x01\x44\x14\x02\x1c");
  std::vector<uint64_t> sparse(50, 7);
  std::fill(sparse.begin() + 20, sparse.end(), 2);
  EXPECT_EQ(Encode(sparse), "\x02\x07\x09\x14\x09");
}

TEST(ColumnTest, ABusyCounterTakesLittleMoreThanItsNoise) {
  std::mt19937_64 random(2);
  std::vector<uint64_t> values(360, uint64_t{1} << 50);
  for (size_t i = 1; i < values.size(); ++i) {
    values[i] = values[i - 1] + 200'000'000'000 + random() % (1 << 24);
  }
  EXPECT_LE(Encode(values).size(), 359 * 3 + 40);
}

TEST(ColumnTest, NoticesBytesThatAreCutShort) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 1000; ++round) {
    std::vector<uint64_t> values = RandomValues(random);
    std::ranges::sort(values);
    std::string bytes = Encode(values);
    bytes.resize(random() % bytes.size());
    const auto column = Column::Parse(bytes, values.size());
    std::vector<uint64_t> decoded;
    EXPECT_THAT(column.ok() ? column->Decode(decoded) : column.status(),
                IsError(absl::StatusCode::kDataLoss, "damaged"));
  }
}

}  // namespace
}  // namespace rdmascope
