// Sets that have a start, an instance or no device, and GetTraceSummary.

#include "aggregator/diagnosis/findings.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/trace_summary.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

TestSet Traced(const char* scope, Counters counters,
               const char* tenant = "(kernel)", const char* job = "",
               const char* instance = "", double start = 0) {
  return {std::move(counters), scope, 0, 0, tenant, job, instance, start};
}

TestSet OfHost(TestSet set) {
  set.whole_host = true;
  return set;
}

void SetSources(TestHost& host, const std::string& sources) {
  *host.schema().mutable_sources() = ParseProto<v1::Schema>(sources).sources();
}

class TracesTest : public testing::Test {
 protected:
  // Values by the group's one name. A partial one is given as negative.
  std::map<std::string, double> Ranked(const std::string& request) {
    std::map<std::string, double> values;
    const v1::RankResponse response = fleet_.Ask(Rank, request);
    for (const v1::RankEntry& entry : response.entries()) {
      values[entry.group().empty() ? "" : entry.group().begin()->second] =
          entry.partial() ? -entry.value() : entry.value();
    }
    coverage_ = response.coverage();
    return values;
  }

  TestFleet fleet_;
  TestHost a_{"a"};
  TestHost b_{"b"};
  v1::Coverage coverage_;
};

TEST_F(TracesTest, ABurstIsSpreadOverTheTimeThatWasWatched) {
  TestHost untraced("c");
  for (int t = 10; t <= 1000; t += 10) {
    std::vector<TestSet> sets = {Traced("ah_calls", {{"creates", t}})};
    fleet_.Send(b_.Tick(t, sets));
    fleet_.Send(untraced.Tick(t, {{{{"np_cnp_sent", 1}}}}));
    if (t == 210 || t == 610) {
      sets.push_back(Traced("ah_errors", {{"failures", t == 210 ? 300 : 150}},
                            "red", "train", "ENOMEM", t - 10));
    }
    fleet_.Send(a_.Tick(t, sets));
  }
  const std::string failures = "signal: 'ah_failures' ";
  EXPECT_THAT(Ranked(failures + "group_by: 'host'"),
              ElementsAre(Pair("a", 0.5), Pair("b", 0)));
  EXPECT_EQ(coverage_.summary(),
            "3 of 3 hosts reported; 1 with no counter for this.");
  EXPECT_THAT(Ranked(failures + "group_by: 'instance'"),
              ElementsAre(Pair("ENOMEM", 0.5)));
  EXPECT_THAT(Ranked(failures + "group_by: 'job' function: 'increase' "
                                "filter { tenants: 'red' }"),
              ElementsAre(Pair("train", 450)));
  EXPECT_THAT(
      Ranked(failures + "group_by: 'host' filter { instances: 'EPERM' }"),
      ElementsAre(Pair("a", 0), Pair("b", 0)));
  EXPECT_THAT(Ranked(failures + "group_by: 'port'"),
              ElementsAre(Pair("", 0.5)));
  EXPECT_EQ(fleet_.Ask(GetHost, "host: 'a' window { seconds: 900 }")
                .coverage()
                .counter_resets(),
            0);
}

TEST_F(TracesTest, TimeWithProbesOffIsUnknownAndNotZero) {
  for (uint64_t t = 10; t <= 900; t += 10) {
    const bool off = t > 300 && t <= 600;
    SetSources(a_,
               off ? "sources { source: 'cq' state: SOURCE_STATE_DEGRADED "
                     "problems { scope: 'cq_polls' cause: 'over budget' } }"
                   : "sources { source: 'cq' state: SOURCE_STATE_WORKING }");
    std::vector<TestSet> sets = {Traced("cq", {{"failed", t}})};
    const uint64_t start = t > 600 ? 600 : 0;
    if (!off) {
      sets.push_back(Traced("cq_polls", {{"polls", 7 * (t - start)}},
                            "(kernel)", "", "", static_cast<double>(start)));
    }
    fleet_.Send(a_.Tick(t, sets));
  }
  EXPECT_THAT(Ranked("signal: 'cq_polls' group_by: 'host'"),
              ElementsAre(Pair("a", -7)));
  EXPECT_EQ(coverage_.hosts_blind(), 1);
  EXPECT_THAT(Ranked("signal: 'cq_polls' " + Between(400, 500)), IsEmpty());
  EXPECT_THAT(Ranked("signal: 'cq_allocation_failures' group_by: 'host'"),
              ElementsAre(Pair("a", 1)));
  EXPECT_TRUE(coverage_.complete());

  const auto untraced = fleet_.Ask(GetTraceSummary).untraced();
  ASSERT_EQ(untraced.size(), 1);
  EXPECT_EQ(untraced[0].ShortDebugString(),
            "scope: \"cq_polls\" hosts: 1 time { seconds: 310 }");
}

TEST_F(TracesTest, ShortLooksGiveTheRateWhileTheyLasted) {
  SetSources(a_,
             "sources { source: 'cq' state: SOURCE_STATE_DEGRADED "
             "problems { scope: 'cq_polls' cause: 'over budget' } }");
  fleet_.Send(a_.Tick(0, {}));
  for (int t = 10; t <= 100; t += 10) {
    fleet_.Send(a_.Tick(t, {Traced("cq_polls", {{"polls", t % 20 * 10}},
                                   "(kernel)", "", "", t - 0.5)}));
  }
  EXPECT_THAT(Ranked("signal: 'cq_polls' group_by: 'host'"),
              ElementsAre(Pair("a", -100)));
}

TEST_F(TracesTest, AFirstReadingLongAfterItsStartIsOnlyABaseline) {
  for (int t = 500; t <= 600; t += 10) {
    fleet_.Send(a_.Tick(t, {Traced("cm", {{"attempts", 9000 + t}})}));
  }
  EXPECT_THAT(
      Ranked("signal: 'cm_attempts' group_by: 'host' function: 'increase'"),
      ElementsAre(Pair("a", 100)));
}

TEST_F(TracesTest, TracingThatIsOffBlindsOnlyTheAnswersThatNeedIt) {
  SetSources(a_, R"(
      sources { source: 'resources' state: SOURCE_STATE_WORKING scopes: 'resources' }
      sources { source: 'ah' state: SOURCE_STATE_UNAVAILABLE problems { cause: 'no BTF' } }
      sources { source: 'cq' state: SOURCE_STATE_DISABLED }
      sources { source: 'cm' state: SOURCE_STATE_DISABLED }
      sources { source: 'sets' state: SOURCE_STATE_DISABLED })");
  for (int t = 0; t <= 600; t += 10) {
    fleet_.Send(
        a_.Tick(t, {{{{"brand_new", 1}}}}, {{"red", {{"ah_estimated", 5}}}}));
  }
  const v1::Coverage leaks = fleet_.Ask(FindLeaks).coverage();
  EXPECT_TRUE(leaks.complete());
  EXPECT_THAT(leaks.summary(), HasSubstr("1 with refused AHs not traced"));
  EXPECT_TRUE(fleet_.Ask(ListResourceUsage).coverage().complete());
  Ranked("counter: 'brand_new'");
  EXPECT_TRUE(coverage_.complete());
  for (const char* signal : {"signal: 'ah_failures'", "signal: 'ah_slots'"}) {
    EXPECT_THAT(Ranked(signal), IsEmpty());
    EXPECT_EQ(coverage_.blind().at(0).problem().cause(), "no BTF");
  }
  const auto summary = fleet_.Ask(GetTraceSummary);
  EXPECT_EQ(
      summary.summary(),
      "AHs: not traced. Kernel CQs: not traced. Connections: not traced.");
  EXPECT_EQ(summary.coverage().blind_size(), 3);
}

TEST_F(TracesTest, ACounterSetIsAskedForByNameAndFeedsNoSignal) {
  for (uint64_t t = 10; t <= 100; t += 10) {
    fleet_.Send(a_.Tick(
        t, {{{{"np_cnp_sent", 5 * t}}},
            {{{"np_cnp_sent", t}}, "set:qps", 1, 0, "red", "", "qp 7", 0}}));
  }
  for (const char* port : {"signal: 'cnp_sent'", "counter: 'np_cnp_sent'"}) {
    EXPECT_THAT(Ranked(std::string(port) + " group_by: 'host'"),
                ElementsAre(Pair("a", 5)));
  }
  EXPECT_THAT(Ranked("counter: 'set:qps/np_cnp_sent' group_by: 'instance'"),
              ElementsAre(Pair("qp 7", 1)));
}

TEST_F(TracesTest, AhsAreCountedOnceThroughChangesOfMethod) {
  for (int t = 10; t <= 900; t += 10) {
    const bool exact = t <= 300 || t > 600;
    fleet_.Send(
        a_.Tick(t, {}, {{"red", {{exact ? "ah_exact" : "ah_estimated", 70}}}}));
  }
  const auto range = fleet_.Ask(
      QueryRange, "signal: 'ah' step { seconds: 10 }" + Between(0, 900));
  ASSERT_EQ(range.series().at(0).points_size(), 90);
  for (const v1::Point& point : range.series(0).points()) {
    EXPECT_EQ(point.value(), 70) << SecondsOf(point.time());
  }
}

TEST_F(TracesTest, BadSetsAreRefusedWithTheCause) {
  TestSet with_port = OfHost(Traced("cm_events", {{"cm_send_req", 1}}));
  with_port.port = 1;
  EXPECT_THAT(
      fleet_.store().Prepare(a_.Tick(10, {with_port}).schema).status(),
      IsError(absl::StatusCode::kInvalidArgument, "whole_host has a port"));
  const auto outcomes = fleet_.Commit(
      {a_.Tick(10, {Traced("cm", {{"attempts", 1}}, "red", "", "", 11)})});
  EXPECT_THAT(outcomes[0].refused().at(0).reason(),
              HasSubstr("before its start_us"));
  EXPECT_THAT(fleet_.Try(GetTraceSummary, "filter { instances: 'x' }").status(),
              IsError(absl::StatusCode::kInvalidArgument, "filter.instances"));
}

TEST_F(TracesTest, TheSummaryMergesHostsAndNamesThePeerThatFails) {
  TestHost peer("c");
  peer.device().mutable_ports(0)->add_addresses("10.0.0.3");
  fleet_.Send(peer.Tick(0, {}));
  for (uint64_t n = 1; n <= 10; ++n) {
    const std::vector<TestSet> sets = {
        Traced("ah_calls", {{"creates", 3 * n}, {"destroys", n}}, "red"),
        Traced("ah_errors", {{"failures", n}}, "blue", "", "ENOMEM"),
        Traced("cq", {{"allocated", 2}}, "(kernel)", "nvme_rdma"),
        Traced("cq_polls", {{"polls", n}, {"completions", 4 * n}}, "(kernel)",
               "nvme_rdma"),
        Traced("busiest_cqs", {{"completions", 3 * n}}, "(kernel)", "nvme_rdma",
               "12"),
        Traced("cm", {{"attempts", 3 * n}, {"successes", n}, {"rejects", n}},
               "red"),
        OfHost(Traced("cm", {{"errors", n}}, "red")),
        Traced("cm_rejects", {{"rejects", n}}, "red", "", "INVALID_SERVICE_ID"),
        Traced("cm_peers", {{"rejects", n}}, "red", "", "10.0.0.3"),
        OfHost(Traced("cm_events", {{"cm_send_req", n}, {"cm_disconnect", 0}},
                      "")),
        OfHost(Traced("tracing", {{"dropped", n / 10}}, "", "", "cm"))};
    fleet_.Send(a_.Tick(10 * n, sets));
    fleet_.Send(b_.Tick(10 * n, sets));
  }
  const auto all = fleet_.Ask(GetTraceSummary, Between(0, 100));
  EXPECT_EQ(all.summary(),
            "AHs: 60 made, 20 destroyed, 20 failed. Kernel CQs: 4 allocated, "
            "80 completions in 20 polls. Connections: 60 tried, 20 made, "
            "20 rejected, 0 timed out, 20 failed otherwise. These may be lower "
            "bounds: see the coverage.");
  EXPECT_EQ(all.ah().by_tenant().at(0).place().tenant(), "blue");
  EXPECT_EQ(all.ah().by_tenant(0).failures_by_errno().at("ENOMEM"), 20);
  EXPECT_EQ(all.cq().by_module().at(0).place().module(), "nvme_rdma");
  EXPECT_EQ(
      all.cq().busiest().at(0).ShortDebugString(),
      R"(place { host: "a" device: "dev0" module: "nvme_rdma" } cq: "12" completions: 30)");
  EXPECT_EQ(all.cm().total().rejects_by_reason().at("INVALID_SERVICE_ID"), 20);
  EXPECT_EQ(
      all.cm().failing_peers().at(0).ShortDebugString(),
      R"(address: "10.0.0.3" hosts: "c" rejects: 20 failing_hosts: 2 tenants: "red")");
  EXPECT_THAT(
      all.cm().events(),
      UnorderedElementsAre(Pair("cm_send_req", 20), Pair("cm_disconnect", 0)));
  EXPECT_EQ(all.probes().at(0).dropped(), 2);
  EXPECT_FALSE(all.probes(0).has_run_time_ns());
  EXPECT_THAT(all.coverage().warnings(),
              ElementsAre(HasSubstr("dropped 2 events")));
  EXPECT_THAT(all.notes().at(0), HasSubstr("user space is not visible"));

  const auto some = fleet_.Ask(
      GetTraceSummary,
      "limit: 1 filter { tenants: 'red' devices: 'dev0' }" + Between(50, 80));
  EXPECT_EQ(some.ah().total().ShortDebugString(),
            "creates: 18 destroys: 6 failures: 0");
  EXPECT_EQ(some.ah().by_device_size(), 1);
  EXPECT_EQ(some.cm().total().errors(), 0);
  EXPECT_THAT(some.notes().at(1), HasSubstr("name no device"));

  fleet_.SetNow(20'000);
  fleet_.Maintain();
  fleet_.Reopen();
  EXPECT_EQ(fleet_.Ask(GetTraceSummary, Between(0, 100)).DebugString(),
            all.DebugString());
}

TEST_F(TracesTest, PercentilesAreNoMorePreciseThanTheBuckets) {
  fleet_.Send(a_.Tick(10, {Traced("cm", {{"connect_us<=10", 40},
                                         {"connect_us<=20", 10},
                                         {"connect_us<=100", 8},
                                         {"connect_us<=inf", 2}})}));
  fleet_.Send(b_.Tick(10, {Traced("cm", {{"connect_us<=15", 0},
                                         {"connect_us<=100", 40},
                                         {"connect_us<=inf", 0}})}));
  const auto latency = [&](const std::string& request) {
    return fleet_.Ask(GetTraceSummary, request)
        .cm()
        .total()
        .connect_latency_us()
        .ShortDebugString();
  };
  EXPECT_EQ(
      latency(""),
      "count: 100 p50 { above: 10 at_most: 20 } p90 { above: 15 at_most: "
      "100 } p99 { above: 100 } histogram { upper_bounds: 10 upper_bounds: "
      "100 counts: 40 counts: 58 counts: 2 }");
  EXPECT_THAT(latency("filter { hosts: 'a' }"),
              HasSubstr("p50 { at_most: 10 }"));
}

}  // namespace
}  // namespace rdmascope
