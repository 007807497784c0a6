#include "aggregator/store/column.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "aggregator/store/growing_column.h"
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

// The same values in memory. A view is taken after each.
std::vector<Column> Grown(const std::vector<uint64_t>& values,
                          PageArena& arena) {
  GrowingColumn column(values[0]);
  std::vector<Column> views = {column.View(1, values[0])};
  for (uint32_t row = 1; row < values.size(); ++row) {
    if (values[row] != values[row - 1]) {
      column.Change(row, values[row - 1], values[row], arena);
    }
    views.push_back(column.View(row + 1, values[row]));
  }
  return views;
}

void ExpectHolds(const Column& column, const std::vector<uint64_t>& values,
                 std::mt19937_64& random) {
  std::vector<uint64_t> decoded;
  ASSERT_OK(column.Decode(decoded));
  ASSERT_EQ(decoded, values);
  ASSERT_EQ(column.first(), values.front());
  ASSERT_EQ(column.last(), values.back());
  ASSERT_EQ(column.never_falls(), std::ranges::is_sorted(values));
  ASSERT_EQ(column.lowest(), std::ranges::min(values));
  ASSERT_EQ(column.highest(), std::ranges::max(values));
  ASSERT_EQ(column.constant(), column.lowest() == column.highest());
  if (column.never_falls() && values.size() > 1) {
    std::vector<uint64_t> steps(values.size());
    std::adjacent_difference(values.begin(), values.end(), steps.begin());
    steps.erase(steps.begin());
    ASSERT_EQ(column.least_step(), std::ranges::min(steps));
    ASSERT_EQ(column.greatest_step(), std::ranges::max(steps));
  }
  for (int i = 0; i < 4; ++i) {
    const size_t row = random() % values.size();
    std::vector<uint64_t> part(1 + random() % (values.size() - row), 7);
    ASSERT_OK(column.Read(row, part));
    ASSERT_TRUE(
        std::ranges::equal(part, std::span(values).subspan(row, part.size())))
        << "from row " << row;
  }
}

TEST(ColumnTest, KeepsAnyValuesAndSummarisesThem) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 3000 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    const std::vector<uint64_t> values = RandomValues(random);
    const std::string bytes = Encode(values);
    ExpectHolds(Must(Column::Parse(bytes, values.size())), values, random);
  }
}

TEST(ColumnTest, AViewOfAGrowingColumnStaysAsItWas) {
  std::mt19937_64 random(4);
  for (int round = 0; round < 2000 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    std::pmr::monotonic_buffer_resource memory;
    PageArena arena{memory};
    // Two parts, so that the steps change in size and in how often they come.
    std::vector<uint64_t> values = RandomValues(random);
    const std::vector<uint64_t> more = RandomValues(random);
    const uint64_t shift = values.back() - more.front();
    for (const uint64_t value : more) values.push_back(value + shift);
    const std::vector<Column> views = Grown(values, arena);
    ExpectHolds(views.back(), values, random);
    values.resize(1 + random() % values.size());
    ExpectHolds(views[values.size() - 1], values, random);
  }
}

TEST(ColumnTest, AGrowingColumnTakesMemoryOnlyForChanges) {
  std::pmr::monotonic_buffer_resource memory;
  PageArena arena{memory};
  std::vector<uint64_t> values(36'000, 5);
  Grown(values, arena);
  EXPECT_EQ(arena.bytes, 0);
  values.back() = uint64_t{1} << 63;
  Grown(values, arena);
  EXPECT_THAT(arena.bytes, testing::AllOf(testing::Gt(0), testing::Lt(600)));
}

TEST(ColumnTest, FindsTheRowOfAnyTime) {
  std::mt19937_64 random(5);
  for (int round = 0; round < 300; ++round) {
    const uint64_t jitter = 1 + random() % 2 * (random() % 12);
    std::vector<uint64_t> times(1 + random() % 300, 1000);
    for (size_t i = 1; i < times.size(); ++i) {
      const bool gap = round % 3 == 0 && random() % 50 == 0;
      times[i] = times[i - 1] + (gap ? 70 : 3) + random() % jitter;
    }
    const std::string bytes = Encode(times);
    std::pmr::monotonic_buffer_resource memory;
    PageArena arena{memory};
    for (const Column& clock : {Must(Column::Parse(bytes, times.size())),
                                Grown(times, arena).back()}) {
      for (uint64_t time = 998; time < times.back() + 9;
           time += 1 + random() % 7) {
        ASSERT_EQ(Must(clock.CountUpTo(time)),
                  std::ranges::upper_bound(times, time) - times.begin())
            << round << " at " << time;
      }
    }
  }
}

TEST(ColumnTest, WritesTheDocumentedBytes) {
  EXPECT_EQ(Encode({300, 300, 300}), "\x04\xac\x02");
  // Differences 10, 13 and 11: base 10, then 0, 3 and 1 in two bits each.
  EXPECT_EQ(Encode({1, 11, 24, 35}), "\x05\x01\x44\x0a\x03\x14\x02\x1c");
  std::vector<uint64_t> sparse(50, 7);
  std::fill(sparse.begin() + 20, sparse.end(), 2);
  EXPECT_EQ(Encode(sparse), "\x02\x07\x09\x02\x05\x14\x09");
}

TEST(ColumnTest, ABusyCounterTakesLittleMoreThanItsNoise) {
  std::mt19937_64 random(2);
  std::vector<uint64_t> values(360, uint64_t{1} << 50);
  for (size_t i = 1; i < values.size(); ++i) {
    values[i] = values[i - 1] + 200'000'000'000 + random() % (1 << 24);
  }
  EXPECT_LE(Encode(values).size(), 359 * 3 + 50);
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
