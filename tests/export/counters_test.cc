// What remote write sends, and what PromQL makes of it.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "aggregator/query/queries.h"
#include "tests/export/real_store.h"
#include "tests/export/written_fleet.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using Samples = Received::Samples;
using testing::Contains;
using testing::IsEmpty;
using testing::Key;

constexpr double kStale = Received::kStale;
constexpr char kCnps[] = "rdma_cnp_sent_total";
constexpr char kBytes[] = "rdma_tx_bytes_total";

// mlx5's is 64 bits wide, and counts words of 4 bytes.
TestSet Words(uint64_t words) {
  return {{{"port_xmit_data", words}}, "counters"};
}

// mlx5's wraps at 32 bits.
TestSet Retransmits(uint64_t count) {
  return {{{"roce_adp_retrans", count & 0xffffffff}}};
}

class SentSeries : public testing::Test {
 protected:
  SentSeries() {
    fleet_.StartWriter(receiver_.url());
    fleet_.WorkAt(30);
  }

  // The writer keeps up with ticks at 5, 15 and so on, within these times.
  void Run(int from, int to, const std::function<void(int)>& tick) {
    for (int t = from + 5; t < to; t += 10) {
      tick(t);
      if (t > 30) fleet_.WorkAt(t);
    }
  }
  void Idle(int from, int to) {
    Run(from, to, [](int) {});
  }

  Received received() const { return Received(receiver_.posts()); }

  TestReceiver receiver_;
  WrittenFleet fleet_;
  TestHost host_{"a"};
};

TEST_F(SentSeries, ACounterBeginsAtZeroAndEndsWithItsHost) {
  Run(0, 150, [&](int t) { fleet_.Send(host_.Tick(t, {Words(1000 + t)})); });
  Idle(150, 400);
  const Received all = received();
  EXPECT_THAT(all.all(),
              Contains(Key("rdma_tx_bytes_total{cell=c,device=dev0,host=a,"
                           "port=1,replica=r}")));
  EXPECT_EQ(
      all.Of(kBytes),
      (Samples{{5, 0}, {55, 200}, {115, 440}, {145, 560}, {145.001, kStale}}));
  EXPECT_EQ(all.Of("rdma_host_state", "active"),
            (Samples{{60, 1}, {120, 1}, {179.999, kStale}}));
  EXPECT_EQ(all.Of("rdma_host_state", "silent"),
            (Samples{{180, 1}, {240, 1}, {300, 1}, {360, 1}}));

  TestTick farewell = host_.Tick(400, {});
  farewell.batch.set_farewell(v1::FAREWELL_HOST_DEPARTING);
  fleet_.Send(farewell);
  Idle(400, 600);
  const Received at_last = received();
  for (const auto& [name, samples] : at_last.all()) {
    EXPECT_EQ(samples.rbegin()->second == kStale,
              name != "rdma_cell_info{cell=c,replica=r}")
        << name;
  }
}

TEST_F(SentSeries, WhatIsUnknownIsAbsentAndThenBeginsFromZero) {
  Run(0, 400, [&](int t) {
    // Stuck at its maximum from 75 on, until it is reset at 205.
    const uint64_t downs = t < 70    ? 240 + t / 10
                           : t < 200 ? 255
                                     : (t - 205) / 10;
    fleet_.Send(host_.Tick(t, {{{{"link_downed", downs}}, "counters"}}));
  });
  EXPECT_EQ(received().Of("rdma_link_downs_total"), (Samples{{5, 0},
                                                             {55, 5},
                                                             {65, 6},
                                                             {65.001, kStale},
                                                             {205, 0},
                                                             {235, 3},
                                                             {295, 9},
                                                             {355, 15}}));
}

TEST_F(SentSeries, AChangeOfTheCounterBehindASignalIsNoSpike) {
  // The better counter is far ahead, and cannot be read from 100 to 200.
  Run(0, 400, [&](int t) {
    std::vector<TestSet> sets = {Words(t)};
    if (t < 100 || t > 200) {
      sets.push_back(
          {{{"port_xmit_data_64", 1'000'000'000 + t}}, "counters_ext"});
    }
    fleet_.Send(host_.Tick(t, sets));
  });
  const double increase = Received::Increase(received().Of(kBytes));
  EXPECT_LE(increase, 4 * 350);
  EXPECT_GE(increase, 4 * 300);
}

TEST_F(SentSeries, ObjectsAndLevelsEndWhenTheyAreGone) {
  host_.host().set_name("node");
  host_.host().set_simulated(true);
  Run(0, 220, [&](int t) {
    std::vector<TestOwner> owners = {{"blue", {{"qp", 2}}}};
    if (t < 130) owners.push_back({"red", {{"ah_exact", t}}, 7, "train"});
    fleet_.Send(host_.Tick(t, {{{{"rate", 25'000}}, "status"}}, owners));
  });
  const Received all = received();
  EXPECT_EQ(
      all.Of("rdma_resources",
             "{cell=c,device=dev0,host=node,host_id=a,method=exact,"
             "replica=r,simulated=true,tenant=red,tenant_job=train,type=ah}"),
      (Samples{{60, 55}, {120, 115}, {179.999, kStale}}));
  EXPECT_EQ(all.Of("rdma_link_rate_bytes_per_second"),
            (Samples{{60, 25'000}, {120, 25'000}, {180, 25'000}}));
  EXPECT_THAT(all.Of("rdma_resources", "type=mr"), IsEmpty());
}

TEST_F(SentSeries, ATracedEventThatIsTheFirstOfItsKindCounts) {
  Run(0, 300, [&](int t) {
    std::vector<TestSet> sets;
    if (t > 100) {
      sets.push_back(
          {{{"failures", 3}}, "ah_errors", 0, 0, "red", "", "ENOMEM", 98});
    }
    fleet_.Send(host_.Tick(t, sets));
  });
  EXPECT_EQ(Received::Increase(received().Of("rdma_ah_failures_total",
                                             "counter_instance=ENOMEM")),
            3);
}

TEST_F(SentSeries, HostileNamesAndARenameAndBackStayValid) {
  auto& labels = *host_.host().mutable_labels();
  labels["a.b"] = "1";
  labels["a-b"] = "2";
  labels["__name__"] = "3";
  labels["\xC3\xA9"] = "4";
  labels["empty"] = "";
  Run(0, 400, [&](int t) {
    host_.host().set_name(t > 130 && t < 190 ? "other" : "q\"\\{");
    fleet_.Send(host_.Tick(t, {Words(t)}));
  });
  const Received all = received();
  EXPECT_THAT(
      all.all(),
      Contains(Key("rdma_host_info{cell=c,host=other,host_id=a,"
                   "label___=4,label___name__=3,label_a_b=2,replica=r}")));
  EXPECT_EQ(Received::Increase(all.Of(kBytes, "host=other")) +
                Received::Increase(all.Of(kBytes, "host=q")),
            4 * 350);
}

TEST_F(SentSeries, FindingsLastFromTheirOpeningToTheirEnd) {
  ASSERT_OK(fleet_.incidents().Record({ParseProto<v1::Incident>(R"(
      id: "i" kind: "cnp_storm" scope: "host/a" severity: SEVERITY_WARNING
      state: INCIDENT_STATE_CLEARED onset_time {seconds: 1800000050}
      open_time {seconds: 1800000100} clear_time {seconds: 1800000250}
      findings {kind: "cnp_storm" role: FINDING_ROLE_SOURCE host: "a" host_id: "a"
                device: "dev0" port: 1 tenants: ["blue", "red"]
                onset_time {seconds: 1800000050} end_time {seconds: 1800000190}})")}));
  fleet_.WorkAt(400);
  const Received all = received();
  EXPECT_EQ(all.Of("rdma_incident_open",
                   "kind=cnp_storm,replica=r,scope=host/a,severity=warning"),
            (Samples{{120, 1}, {180, 1}, {240, 1}, {299.999, kStale}}));
  EXPECT_EQ(
      all.Of("rdma_finding_active", "role=source,scope=host/a,tenant=blue,red"),
      (Samples{{120, 1}, {180, 1}, {239.999, kStale}}));
}

TEST_F(SentSeries, FiltersChooseMetricsAndHosts) {
  fleet_.StartWriter(
      receiver_.url(),
      "metrics: ['rdma_.*_total'], except_metrics: "
      "rdma_cnp.*, host_labels: {rack: r1}, labels: {region: x}");
  TestHost other("b");
  (*host_.host().mutable_labels())["rack"] = "r1";
  Run(0, 100, [&](int t) {
    for (TestHost* host : {&host_, &other}) {
      fleet_.Send(host->Tick(t, {Words(t), {{{"np_cnp_sent", t}}}}));
    }
  });
  EXPECT_THAT(received().all(),
              testing::ElementsAre(Key("rdma_tx_bytes_total{cell=c,device=dev0,"
                                       "host=a,port=1,region=x,replica=r}")));
}

TEST_F(SentSeries, AHostThatIsAlwaysLateIsSentAllTheSame) {
  for (int t = 5; t < 1000; t += 10) {
    fleet_.Send(host_.Tick(t, {Words(t)}, {{"red", {{"qp", t}}}}));
    fleet_.WorkAt(t + 200);
  }
  fleet_.WorkOffBacklogs(1300);
  const Received all = received();
  EXPECT_EQ(Received::Increase(all.Of(kBytes)), 4 * 990);
  const Samples qps = all.Of("rdma_resources");
  for (int step = 60; step < 1000; step += 60) {
    EXPECT_THAT(qps, Contains(testing::Pair(step, step - 5)));
  }
}

// Outages of any length, whose backlogs come late, in pieces and in any order,
// while the writer restarts. In the end nothing is missing or counted twice.
TEST(BacklogProperty, LateSamplesFitBetweenThoseSentOnTime) {
  // These have rare cases, such as a lone batch at a gap's end, or a gap that
  // is longer than the look-back and yet has a known increase.
  std::vector<int> seeds = {2, 7, 30, 33, 46, 90, 133, 232};
  if (const char* count = std::getenv("RDMASCOPE_SEEDS")) {
    seeds.resize(std::stoi(count));
    std::iota(seeds.begin(), seeds.end(), 0);
  }
  for (const int seed : seeds) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    TestReceiver receiver;
    WrittenFleet fleet;
    TestHost host("a");
    fleet.StartWriter(receiver.url());
    fleet.WorkAt(30);
    std::vector<std::vector<TestTick>> backlogs;
    std::string story;
    constexpr int kEnd = 4020;
    int away_until = 0;
    for (int t = 5; t < kEnd + 100; t += 10) {
      if (t > away_until + 60 && t > 200 && t < 2400 && random() % 20 == 0) {
        away_until = t + std::vector{40, 100, 400, 1200}[random() % 4];
        absl::StrAppend(&story, t, ": away until ", away_until, "\n");
      }
      TestTick tick =
          host.Tick(t, {Words(t), Retransmits(uint64_t{5'000'000} * t)},
                    {{"red", {{"qp", t}}}});
      if (t >= away_until) {
        fleet.Send(tick);
      } else {
        if (backlogs.empty() || random() % 15 == 0) backlogs.emplace_back();
        backlogs.back().push_back(tick);
      }
      if (t > away_until + 30 && !backlogs.empty() &&
          (random() % 10 == 0 || t > 3600)) {
        std::ranges::shuffle(backlogs, random);
        fleet.Commit(backlogs.back());
        absl::StrAppend(&story, t, ": brings");
        for (const TestTick& late : backlogs.back()) {
          absl::StrAppend(&story, " ",
                          (late.batch.unix_ms() - kEpochMs) / 1000);
        }
        story += "\n";
        backlogs.pop_back();
      }
      if (random() % 100 == 0) fleet.StartWriter(receiver.url());
      if (t > 30) fleet.WorkAt(t);
    }
    ASSERT_THAT(backlogs, IsEmpty());
    // After a restart it waits for the host, which has now stopped.
    for (const int t : {300, 600}) fleet.WorkOffBacklogs(kEnd + t);
    for (const auto& [time, value] : Received(receiver.posts()).Of(kBytes)) {
      absl::StrAppendFormat(&story, "%.3f=%.0f ", time, value);
    }
    SCOPED_TRACE(story);
    EXPECT_GT(fleet.tally().on_time.accepted, 0);

    const Received all(receiver.posts());
    EXPECT_EQ(Received::Increase(all.Of(kBytes)), 4 * (kEnd + 90));
    // A wrap is unknown where no pace came before it.
    EXPECT_THAT(Received::Increase(all.Of("rdma_retransmits_total")),
                testing::AllOf(testing::Le(5e6 * (kEnd + 90)),
                               testing::Ge(5e6 * kEnd)));
    const Samples qps = all.Of("rdma_resources", "type=qp");
    const Samples bytes = all.Of(kBytes);
    for (int step = 60; step <= kEnd; step += 60) {
      // One that was sent on time may be of the last reading before an outage.
      ASSERT_TRUE(qps.contains(step)) << step;
      EXPECT_NEAR(qps.at(step), step - 15, 15) << step;
      EXPECT_LE(bytes.lower_bound(step - 59)->first, step) << step;
    }
  }
}

// A real receiver takes only samples of about now.
class RealPrometheus : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_OR_SKIP(IsOnPath(RealStore::kPrometheus), "prometheus");
    host_.Reboot(start_ - 1000);
    fleet_.SetNow(start_);
  }

  void Start(const std::string& config = "{}") {
    prometheus_.emplace(RealStore::kPrometheus, config);
    fleet_.StartWriter(prometheus_->write_url());
    fleet_.WorkAt(start_ + 30);
  }

  std::vector<PromSeries> Query(const std::string& promql, int t) {
    return prometheus_->Query(promql, absl::FromUnixMillis(MsAt(start_ + t)));
  }

  // Host "a" is away from 300 to 600, and then brings its backlog.
  void RunThroughAnOutage() {
    TestHost steady("b");
    steady.Reboot(start_ - 1000);
    std::vector<TestTick> backlog;
    for (int t = 5; t < 1300; t += 10) {
      fleet_.Send(steady.Tick(start_ + t, {Words(t)}));
      const TestTick tick = host_.Tick(start_ + t, {Words(t)});
      t > 300 && t < 600 ? backlog.push_back(tick) : fleet_.Send(tick);
      if (t == 705) fleet_.Commit(backlog);
      if (t > 30) fleet_.WorkAt(start_ + t);
    }
    EXPECT_EQ(fleet_.tally().on_time.refused, 0);
    EXPECT_EQ(
        Query("rdma_tx_bytes_total{host='b'}[1190s]", 1200).at(0).points.size(),
        20);
  }

  // In the test's seconds, on a step and 50 minutes ago.
  const double start_ = absl::ToDoubleSeconds(
      absl::Floor(absl::Now() - absl::FromUnixMillis(kEpochMs),
                  absl::Minutes(1)) -
      absl::Minutes(50));
  WrittenFleet fleet_;
  TestHost host_{"a"};
  std::optional<RealStore> prometheus_;
};

TEST_F(RealPrometheus, RateAgreesWithQueryRange) {
  Start();
  // The narrow counter wraps every 43 seconds, so in every step. All restart
  // at a reboot, and the CNPs also when someone resets them.
  constexpr int kReboot = 1500;
  constexpr int kReset = 900;
  uint64_t words = 1'000'000;
  uint64_t cnps = 500;
  for (int t = 5; t < 2500; t += 10) {
    if (t == kReboot + 5) {
      host_.Reboot(start_ + kReboot);
      words = cnps = 0;
    }
    if (t == kReset + 5) cnps = 0;
    words += 1'000'000'000 + uint64_t{200'000} * t;
    cnps += 20'000;
    fleet_.Send(host_.Tick(
        start_ + t,
        {Words(words),
         {{{"np_cnp_sent", cnps},
           {"roce_adp_retrans",
            (uint64_t{100'000'000} * t + 4'000'000'000) & 0xffffffff}}}}));
    // With an outage of the receiver, and a restart of the writer.
    if (t == 605) prometheus_->Stop();
    if (t == 805) fleet_.StartWriter(prometheus_->write_url());
    if (t == 1205) prometheus_->Start();
    if (t > 30) fleet_.WorkAt(start_ + t);
  }
  EXPECT_EQ(fleet_.tally().Status().samples_refused(), 0);

  for (const char* signal : {"tx_bytes", "cnp_sent", "retransmits"}) {
    const v1::QueryRangeResponse ours = fleet_.Ask(
        QueryRange, absl::StrCat("signal: '", signal, "' step {seconds: 300}",
                                 Between(start_ + 300, start_ + 2400)));
    ASSERT_EQ(ours.series(0).points_size(), 7);
    int whole = 0;
    for (const v1::Point& point : ours.series(0).points()) {
      const int t = static_cast<int>(SecondsOf(point.time()) - start_);
      SCOPED_TRACE(absl::StrCat(signal, " at ", t));
      const std::string range = absl::StrCat("(rdma_", signal, "_total[5m])");
      const double theirs = Query("rate" + range, t).at(0).value();
      if (Query("resets" + range, t).at(0).value() == 0 && !point.partial()) {
        // Its first sample is 55 s into the window, and the traffic grows.
        EXPECT_NEAR(theirs, point.value(), point.value() * 0.006);
        ++whole;
      } else {
        EXPECT_NEAR(theirs, point.value(), point.value() * 0.05);
      }
    }
    EXPECT_GE(whole, 3);
  }
  // Over a window with resets, only the intervals that they fell in are missed.
  EXPECT_NEAR(Query(absl::StrCat("rate(", kCnps, "[30m])"), 2400).at(0).value(),
              2000 * (1 - 20.0 / 1740), 1);
}

TEST_F(RealPrometheus, RefusedLateSamplesAreCountedAndCostNoOthers) {
  Start();
  RunThroughAnOutage();
  EXPECT_GT(fleet_.tally().late.refused, 0);
  EXPECT_EQ(fleet_.tally().Status().late_samples_refused(),
            fleet_.tally().late.refused);
  EXPECT_THAT(Query("rdma_tx_bytes_total{host='a'}", 450), IsEmpty());
  // The outage's increase is known all the same.
  EXPECT_NEAR(
      Query("rate(rdma_tx_bytes_total{host='a'}[15m])", 1000).at(0).value(), 4,
      0.01);
}

TEST_F(RealPrometheus, LateSamplesFillTheGapWithinItsWindowForThem) {
  Start("storage: {tsdb: {out_of_order_time_window: 1h}}");
  RunThroughAnOutage();
  EXPECT_EQ(fleet_.tally().late.refused, 0);
  EXPECT_EQ(Query("rdma_tx_bytes_total{host='a'}", 480).at(0).value(), 4 * 470);
}

TEST_F(RealPrometheus, AClockFarAheadSendsNothing) {
  Start();
  fleet_.WorkAt(start_ + 3000 + 7200);
  EXPECT_THAT(fleet_.tally().error,
              testing::HasSubstr("clock is over 5m ahead"));
  EXPECT_EQ(fleet_.tally().on_time.accepted, 0);
  fleet_.WorkAt(start_ + 200);
  EXPECT_EQ(fleet_.tally().error, "");
  EXPECT_EQ(Query("rdma_cell_info", 120).size(), 1);
}

}  // namespace
}  // namespace rdmascope
