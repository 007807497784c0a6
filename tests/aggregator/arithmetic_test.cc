// Rates, increases and levels, as QueryRange and Rank give them.

#include <optional>

#include "absl/strings/str_cat.h"
#include "aggregator/query/queries.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

using Points = std::map<double, double>;

constexpr uint64_t k32 = uint64_t{1} << 32;

class ArithmeticTest : public testing::Test {
 protected:
  // One reading every 10 seconds from `start`.
  void Send(const std::string& scope, const std::string& name,
            const std::vector<uint64_t>& values, double start = 0) {
    for (const uint64_t value : values) {
      fleet_.Send(host_.Tick(start, {{{{name, value}}, scope}}));
      start += 10;
    }
  }

  // The one series from time 0 to now.
  Points Query(const std::string& request, int step = 10) {
    last_ = fleet_.Ask(
        QueryRange,
        absl::StrCat(request, " step { seconds: ", step,
                     " } start_time { seconds: ", kEpochMs / 1000, " }"));
    EXPECT_EQ(last_.series_size(), 1);
    Points points;
    for (const v1::Series& series : last_.series()) {
      for (const v1::Point& point : series.points()) {
        points[SecondsOf(point.time())] = point.value();
      }
    }
    return points;
  }

  TestFleet fleet_;
  TestHost host_{"a"};
  v1::QueryRangeResponse last_;
};

TEST_F(ArithmeticTest, Case12DataWordsAreFourBytes) {
  Send("counters", "port_xmit_data", {5000, 6000});
  EXPECT_EQ(Query("signal: 'tx_bytes' function: 'increase'"),
            (Points{{10, 4000}}));
  EXPECT_EQ(Query("signal: 'tx_bytes'"), (Points{{10, 400}}));
  EXPECT_EQ(last_.unit(), "bytes/s");
  EXPECT_EQ(Query("counter: 'port_xmit_data'"), (Points{{10, 100}}));
}

TEST_F(ArithmeticTest, Case13ASaturatedCounterHasNoRateAndIsFlagged) {
  for (const int time : {0, 10}) {
    fleet_.Send(host_.Tick(time, {{{{"port_xmit_wait", k32 - 1},
                                    {"link_downed", 255},
                                    {"port_rcv_data", k32 - 1}},
                                   "counters"}}));
  }
  for (const char* what : {"counter: 'port_xmit_wait'",
                           "counter: 'link_downed'", "signal: 'rx_bytes'"}) {
    EXPECT_THAT(Query(what), IsEmpty());
    EXPECT_EQ(last_.coverage().counters_saturated(), 1);
    EXPECT_FALSE(last_.coverage().complete());
  }
  const auto host = fleet_.Ask(GetHost, "host: 'a'");
  ASSERT_EQ(host.counters_size(), 3);
  for (const v1::CounterValue& counter : host.counters()) {
    EXPECT_TRUE(counter.saturated());
    EXPECT_FALSE(counter.has_rate());
  }
}

TEST_F(ArithmeticTest, Case13ExtendedCountersStandInForStuckOnes) {
  for (const uint64_t time : {0, 10}) {
    fleet_.Send(host_.Tick(
        time, {{{{"port_xmit_data", k32 - 1}}, "counters"},
               {{{"port_xmit_data_64", 9 * k32 + time}}, "counters_ext"}}));
  }
  EXPECT_EQ(Query("signal: 'tx_bytes'"), (Points{{10, 4}}));
  EXPECT_TRUE(last_.coverage().complete());
}

TEST_F(ArithmeticTest, Case14AClearedCounterIsAResetWithNoSpike) {
  Send("counters", "symbol_error", {490, 500, 3, 13});
  EXPECT_EQ(Query("counter: 'symbol_error'"), (Points{{10, 1}, {30, 1}}));
  EXPECT_EQ(last_.coverage().counter_resets(), 1);
  EXPECT_EQ(Query("counter: 'symbol_error' function: 'increase'", 30),
            (Points{{30, 20}}));
  EXPECT_TRUE(last_.series(0).points(0).partial());
}

TEST_F(ArithmeticTest, ANarrowCounterWrapsAtAnyPaceThatItHasShown) {
  std::vector<uint64_t> values(30);
  for (uint64_t i = 0; i < 30; ++i) values[i] = i * 1'000'000'000 % k32;
  Send("port", "rx_write_requests", values);
  const Points points = Query("counter: 'rx_write_requests'");
  EXPECT_EQ(points.size(), 29);
  EXPECT_THAT(points, Each(Pair(testing::_, 1e8)));
}

TEST_F(ArithmeticTest, ANarrowCounterWrapsAtItsFirstSamples) {
  Send("port", "out_of_sequence", {k32 - 6, 10});
  EXPECT_EQ(Query("counter: 'out_of_sequence' function: 'increase'"),
            (Points{{10, 16}}));
}

TEST_F(ArithmeticTest, ASumOfNarrowPartsWrapsToo) {
  Send("port", "out_of_sequence", {3 * k32 + 100, 2 * k32 + 150});
  EXPECT_EQ(Query("counter: 'out_of_sequence'"), (Points{{10, 5}}));
}

TEST_F(ArithmeticTest, ANarrowCounterThatIsResetIsNotTakenForAWrap) {
  Send("port", "out_of_sequence", {3'000'000'000, 3'000'000'100, 5, 105});
  EXPECT_EQ(Query("counter: 'out_of_sequence'"), (Points{{10, 10}, {30, 10}}));
  EXPECT_EQ(last_.coverage().counter_resets(), 1);
}

TEST_F(ArithmeticTest, AnIdleCounterThatFallsFromNearItsTopWasReset) {
  Send("port", "out_of_sequence", {k32 - 10'000'000, k32 - 10'000'000, 0, 0});
  EXPECT_EQ(Query("counter: 'out_of_sequence'"), (Points{{10, 0}, {30, 0}}));
}

TEST_F(ArithmeticTest, AFalseReadingOfZeroIsNoSpike) {
  Send("port", "np_cnp_sent",
       {9'000'000, 9'000'010, 0, 0, 9'000'040, 9'000'050});
  EXPECT_EQ(Query("signal: 'cnp_sent'"), (Points{{10, 1}, {30, 0}, {50, 1}}));
}

TEST_F(ArithmeticTest, ARebootOrReloadBreaksTheSeriesEvenIfTheValueRises) {
  Send("port", "np_cnp_sent", {0, 10});
  host_.Reboot(15);
  Send("port", "np_cnp_sent", {1'000'000, 1'000'020}, 20);
  host_.device().set_incarnation(2);
  Send("port", "np_cnp_sent", {9'000'000, 9'000'030}, 40);
  EXPECT_EQ(Query("signal: 'cnp_sent'"), (Points{{10, 1}, {30, 2}, {50, 3}}));
}

TEST_F(ArithmeticTest, AGapHasNoPointsButCountsInAStepThatHoldsIt) {
  Send("port", "np_cnp_sent", {0, 10});
  Send("port", "np_cnp_sent", {5000, 5010}, 110);
  EXPECT_EQ(Query("signal: 'cnp_sent'"), (Points{{10, 1}, {120, 1}}));
  EXPECT_THAT(last_.coverage().gaps(), ElementsAre("a: batches are missing"));
  EXPECT_EQ(Query("signal: 'cnp_sent' function: 'increase'", 120),
            (Points{{120, 5010}}));
}

TEST_F(ArithmeticTest, RatesGoByTheMonotonicClockWhenTheWallClockSteps) {
  Send("port", "np_cnp_sent", {0, 10, 20, 30, 40}, 1000);
  host_.StepClock(-35);
  Send("port", "np_cnp_sent", {50, 60}, 1015);
  host_.StepClock(300);
  Send("port", "np_cnp_sent", {70, 80}, 1335);
  EXPECT_THAT(Query("signal: 'cnp_sent'"),
              Each(Pair(testing::_, DoubleNear(1, 1e-9))));
  EXPECT_EQ(Query("signal: 'cnp_sent' function: 'increase'", 2000),
            (Points{{1345, 80}}));
}

TEST_F(ArithmeticTest, RatesGoByEachReadingsOwnTime) {
  Send("port", "np_cnp_sent", {0});
  TestTick slow = host_.Tick(10, {{{{"np_cnp_sent", 1050}}}});
  slow.batch.set_offsets_us(0, 500'000);
  fleet_.Send(slow);
  EXPECT_EQ(Query("signal: 'cnp_sent'"), (Points{{10, 100}}));
}

TEST_F(ArithmeticTest, AGaugeMayFallAndHasNoRate) {
  host_.device().set_driver("mana");
  Send("port", "current_rate", {9, 100, 40});
  EXPECT_EQ(Query("counter: 'current_rate'"), (Points{{10, 100}, {20, 40}}));
  EXPECT_EQ(last_.function(), "gauge");
  EXPECT_THAT(
      fleet_.Try(Rank, "counter: 'current_rate' function: 'rate'").status(),
      IsError(absl::StatusCode::kInvalidArgument, "is a level"));
}

TEST_F(ArithmeticTest, Case10AnUnknownCounterIsKeptAndAFallIsNoReset) {
  Send("port", "brand_new", {0, 20, 5, 35});
  EXPECT_EQ(Query("counter: 'brand_new'"),
            (Points{{10, 20}, {20, 5}, {30, 35}}));
  EXPECT_EQ(Query("counter: 'brand_new' function: 'rate'"),
            (Points{{10, 2}, {30, 3}}));
  EXPECT_EQ(last_.coverage().counter_resets(), 0);
}

TEST_F(ArithmeticTest, CountersOfOneTierAddUp) {
  host_.device().set_driver("irdma");
  for (const uint64_t t : {0, 10}) {
    fleet_.Send(
        host_.Tick(t, {{{{"ip4OutOctets", t}, {"ip6OutOctets", 2 * t}}}}));
  }
  EXPECT_EQ(Query("signal: 'tx_bytes'"), (Points{{10, 3}}));
}

TEST_F(ArithmeticTest, AWorseTierCountsOnlyUntilABetterOneAppears) {
  host_.device().set_driver("mana");
  for (uint64_t t = 0; t <= 40; t += 10) {
    std::vector<TestSet> sets = {{{{"received_cnp_count", t}}, "device", 0}};
    if (t >= 20) sets.push_back({{{"received_cnps", 2 * t}}});
    fleet_.Send(host_.Tick(t, sets));
  }
  EXPECT_EQ(Query("signal: 'cnp_received'"),
            (Points{{10, 1}, {20, 1}, {30, 2}, {40, 2}}));
}

TEST_F(ArithmeticTest, HostsThatTickAtDifferentMomentsSumLevel) {
  TestHost other("b");
  for (uint64_t t = 0; t <= 100; t += 10) {
    fleet_.Send(host_.Tick(static_cast<int>(t) - 10, {{{{"np_cnp_sent", t}}}}));
    fleet_.Send(
        other.Tick(static_cast<int>(t) - 7, {{{{"np_cnp_sent", 2 * t}}}}));
  }
  fleet_.SetNow(90);
  const char* request = "signal: 'cnp_sent' group_by: 'fleet'";
  for (const int step : {10, 45}) {
    EXPECT_THAT(Query(request, step),
                Each(Pair(testing::_, DoubleNear(3, 1e-9))));
  }
  // The second host's last reading in the window is at 83.
  EXPECT_EQ(Query(request, 3).size(), 30);
  for (const v1::Point& point : last_.series(0).points()) {
    const bool both = SecondsOf(point.time()) <= 84;
    EXPECT_NEAR(point.value(), both ? 3 : 1, 1e-9);
    EXPECT_EQ(point.partial(), !both);
  }
}

TEST_F(ArithmeticTest, AHandOverWithinAStepIsNoSpike) {
  TestHost next("b");
  for (uint64_t t = 0; t <= 200; t += 5) {
    std::vector<TestSet> sets = {{{{"cc_tx_cnp_pkts", 100 * t}}}};
    if (t >= 45) sets[0].counters["np_cnp_sent"] = 100 * t;
    if (t <= 125) fleet_.Send(host_.Tick(t, sets));
    if (t >= 125) fleet_.Send(next.Tick(t, sets));
  }
  for (const int step : {10, 20, 50, 200}) {
    EXPECT_THAT(Query("signal: 'cnp_sent' group_by: 'fleet'", step),
                Each(Pair(testing::_, DoubleNear(100, 1e-9))));
  }
}

TEST_F(ArithmeticTest, ACounterThatStopsBeingReadLeavesTheAnswerPartial) {
  fleet_.Send(
      host_.Tick(0, {{{{"np_cnp_sent", 0}}}, {{{"state", 4}}, "status"}}));
  fleet_.Send(
      host_.Tick(10, {{{{"np_cnp_sent", 50}}}, {{{"state", 4}}, "status"}}));
  Send("port", "other", std::vector<uint64_t>(9), 20);
  EXPECT_EQ(Query("signal: 'cnp_sent'", 100), (Points{{100, 5}}));
  EXPECT_TRUE(last_.series(0).points(0).partial());
  EXPECT_THAT(
      last_.coverage().gaps(),
      ElementsAre("a: readings of port/np_cnp_sent on dev0 are missing"));
  EXPECT_THAT(Query("signal: 'port_state'", 100), IsEmpty());
}

TEST_F(ArithmeticTest, ALevelThatLacksASilentHostIsPartial) {
  TestHost other("b");
  for (int t = 0; t <= 200; t += 10) {
    fleet_.Send(host_.Tick(t, {}, {{"red", {{"qp", 100}}}}));
    if (t <= 50) fleet_.Send(other.Tick(t, {}, {{"red", {{"qp", 100}}}}));
  }
  EXPECT_EQ(Query("signal: 'qp' group_by: 'tenant'", 50),
            (Points{{50, 200}, {100, 100}, {150, 100}, {200, 100}}));
  for (const v1::Point& point : last_.series(0).points()) {
    EXPECT_EQ(point.partial(), point.value() == 100);
  }
}

TEST_F(ArithmeticTest, AHostThatReplacesAnotherDoesNotDoubleTheSum) {
  TestHost next("b");
  for (uint64_t t = 0; t <= 600; t += 10) {
    const std::vector<TestSet> sets = {{{{"np_cnp_sent", 5 * t}}},
                                       {{{"rate", 100}}, "status"}};
    if (t <= 300) fleet_.Send(host_.Tick(t, sets));
    if (t >= 300) fleet_.Send(next.Tick(t, sets));
  }
  EXPECT_EQ(Query("signal: 'cnp_sent' group_by: 'fleet'", 600),
            (Points{{600, 5}}));
  EXPECT_EQ(Query("signal: 'link_rate' group_by: 'fleet'", 600),
            (Points{{600, 100}}));
  // The first fell silent with no farewell, so it may still be sending.
  EXPECT_TRUE(last_.series(0).points(0).partial());
}

}  // namespace
}  // namespace rdmascope
