// The real aggregator, held against what the simulator planned.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/sim/demo.h"
#include "agent/sim/fleet.h"
#include "common/proto_time.h"
#include "tests/agent/sim_readings.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"

namespace rdmascope::sim {
namespace {

constexpr absl::Duration kPlenty = absl::Minutes(3);

void Queue(Fleet& fleet, absl::Time until) {
  while (fleet.next_time() <= until) ASSERT_OK(fleet.Advance(until, kPlenty));
}

void Deliver(const Plan& plan, absl::Time until,
             RunningAggregator& aggregator) {
  const auto fleet = Must(Fleet::Create(plan, aggregator.address()));
  Queue(*fleet, until);
  ASSERT_OK(fleet->Flush(kPlenty));
  ASSERT_EQ(fleet->lost_batches(), 0);
}

std::string EndingAt(absl::Time end) {
  return absl::StrCat("end_time {", ToProto(end).ShortDebugString(), "} ");
}

absl::Time WholeSecondNow() {
  return absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now()));
}

void ExpectLeaks(const Plan& plan, const v1::FindLeaksResponse& answer) {
  std::map<std::string, const Fault*> planned;
  for (const Fault& leak : plan.faults) {
    if (leak.kind != "leak") continue;
    const JobPlan& job = plan.jobs[leak.job];
    for (const DeviceRef& site : leak.sources) {
      planned[absl::StrCat("ah ", job.tenant, " ", job.name, " ",
                           plan.Name(site))] = &leak;
    }
  }
  for (const v1::Leak& leak : answer.leaks()) {
    EXPECT_TRUE(leak.simulated());
    for (const v1::LeakSite& site : leak.sites()) {
      const auto truth = planned.extract(
          absl::StrCat(leak.type(), " ", leak.tenant(), " ", site.job(), " ",
                       site.host(), " ", site.device()));
      ASSERT_TRUE(truth) << "not injected: " << leak.DebugString();
      EXPECT_NEAR(site.growth_per_hour(), truth.mapped()->strength,
                  0.2 * truth.mapped()->strength);
      EXPECT_LE(absl::AbsDuration(FromProto(site.onset_time()) -
                                  plan.TimeAt(truth.mapped()->period.from)),
                absl::Minutes(6));
      ASSERT_GT(site.processes_size(), 0);
      EXPECT_EQ(site.processes(0).process().pid(), 4001);
    }
  }
  EXPECT_THAT(planned, testing::IsEmpty()) << "not found";
}

void ExpectStorms(const Plan& plan, const v1::FindCnpStormsResponse& answer) {
  struct Truth {
    v1::StormRole role;
    absl::Time onset;
    double rate;
    std::string tenant;
  };
  std::map<std::string, Truth> planned;
  for (const Fault& storm : plan.faults) {
    if (storm.kind != "cnp_storm") continue;
    const std::string& tenant = plan.jobs[storm.job].tenant;
    const absl::Time onset = plan.TimeAt(storm.period.from);
    planned[plan.Name(storm.sources[0])] = {v1::STORM_ROLE_CONGESTED_RECEIVER,
                                            onset, storm.strength, tenant};
    for (const DeviceRef& sender : storm.victims) {
      planned[plan.Name(sender)] = {
          v1::STORM_ROLE_THROTTLED_SENDER, onset,
          storm.strength / static_cast<double>(storm.victims.size()), tenant};
    }
  }
  for (const v1::CnpStorm& storm : answer.storms()) {
    const auto entry =
        planned.extract(absl::StrCat(storm.host(), " ", storm.device()));
    ASSERT_TRUE(entry) << "not injected: " << storm.DebugString();
    const Truth& truth = entry.mapped();
    EXPECT_EQ(storm.role(), truth.role);
    EXPECT_TRUE(storm.ongoing());
    EXPECT_NEAR(storm.peak_rate(), truth.rate, 0.06 * truth.rate);
    EXPECT_LE(absl::AbsDuration(FromProto(storm.onset_time()) - truth.onset),
              2 * plan.interval);
    EXPECT_THAT(storm.tenants(), testing::Contains(truth.tenant));
  }
  for (const auto& [port, truth] : planned)
    ADD_FAILURE() << "not found: " << port;
}

class Seeds : public testing::TestWithParam<int> {};

TEST_P(Seeds, TheInjectedFaultsAndOnlyTheyComeBack) {
  // Seeds 1 to 6 give no, one and two faults of each kind.
  const int seed = GetParam();
  const absl::Time now = WholeSecondNow();
  const Plan plan = Must(PlanDemo({.hosts = 36,
                                   .seed = static_cast<uint64_t>(seed),
                                   .leaks = seed % 3,
                                   .storms = seed / 2 % 3,
                                   .now = now}));
  SCOPED_TRACE(DescribeFaults(plan));
  RunningAggregator aggregator;
  Deliver(plan, now, aggregator);

  const v1::FindLeaksResponse leaks = Must(aggregator.FindLeaks(EndingAt(now)));
  ExpectLeaks(plan, leaks);
  EXPECT_EQ(leaks.coverage().hosts_reporting(), 36);
  EXPECT_EQ(leaks.coverage().hosts_with_gaps(), 0);
  EXPECT_EQ(leaks.coverage().hosts_blind(), 0);
  EXPECT_EQ(leaks.coverage().hosts_simulated(), 36);
  // Long enough to take in the wraps of MANA's 32-bit CNP counters.
  const v1::FindCnpStormsResponse storms =
      Must(aggregator.FindCnpStorms(EndingAt(now) + "window {seconds: 7000}"));
  ExpectStorms(plan, storms);
  EXPECT_EQ(storms.coverage().counter_resets(), 0);
}

INSTANTIATE_TEST_SUITE_P(SimulatedFleet, Seeds, testing::Range(1, 7));

TEST(SimulatedFleet, NothingIsLostOrDoubledWhenTheAggregatorIsKilled) {
  // Steps then end on ticks, however they are aligned.
  const absl::Time now =
      absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now()) / 10 * 10);
  const Plan plan = Must(PlanDemo({.hosts = 12, .now = now}));
  RunningAggregator aggregator;
  const auto fleet = Must(Fleet::Create(plan, aggregator.address()));
  for (const int minutes_ago : {100, 65, 20}) {
    // No flush: batches are on their way when it dies.
    const absl::Time crash = now - absl::Minutes(minutes_ago);
    Queue(*fleet, crash);
    aggregator.process().Stop(SIGKILL);
    // It queues what there is room for.
    fleet->Advance(now, absl::ZeroDuration()).IgnoreError();
    aggregator.Start();
  }
  Queue(*fleet, now);
  ASSERT_OK(fleet->Flush(kPlenty));
  EXPECT_EQ(fleet->lost_batches(), 0);
  aggregator.process().Stop(SIGKILL);
  aggregator.Start();

  size_t hosts_compared = 0;
  for (size_t index = 0; index < plan.hosts.size(); ++index) {
    const std::map<absl::Time, uint64_t> sent =
        Readings(plan, {index, 0}, "tx_bytes", now);
    if (sent.empty()) continue;
    ++hosts_compared;
    const v1::QueryRangeResponse answer =
        Must(aggregator.QueryRange(absl::StrCat(
            EndingAt(now),
            "window {seconds: 7200} step {seconds: 10} signal: 'tx_bytes' "
            "function: 'increase' filter {devices: 'sim-0' hosts: '",
            plan.hosts[index].name, "'}")));
    ASSERT_EQ(answer.series_size(), 1);
    EXPECT_EQ(answer.coverage().hosts_with_gaps(), 0);
    ASSERT_EQ(answer.series(0).points_size(), sent.size() - 1);
    for (const v1::Point& point : answer.series(0).points()) {
      const absl::Time time = FromProto(point.time());
      ASSERT_NEAR(
          point.value(),
          static_cast<double>(sent.at(time) - sent.at(time - plan.interval)), 1)
          << time;
    }
  }
  EXPECT_EQ(hosts_compared, 8);
}

TEST(SimulatedFleet, TheProgramGoesOnLiveAndDepartsWhenStopped) {
  RunningAggregator aggregator;
  Subprocess sim({ProgramPath("rdmascope-sim"),
                  "--aggregator=" + aggregator.address(), "--hosts=6",
                  "--interval=2s", "--history=40m", "--live"});
  ASSERT_TRUE(Eventually([&] {
    return absl::StrContains(sim.out(), "History delivered");
  })) << sim.err();

  const v1::FindLeaksResponse leaks = Must(aggregator.FindLeaks(""));
  ASSERT_EQ(leaks.leaks_size(), 1) << leaks.DebugString();
  EXPECT_THAT(sim.out(), testing::ContainsRegex("Injected leak[^\n]*tenant " +
                                                leaks.leaks(0).tenant()));
  const v1::FindCnpStormsResponse storms = Must(aggregator.FindCnpStorms(""));
  ASSERT_GT(storms.storms_size(), 1);
  EXPECT_THAT(sim.out(), testing::HasSubstr("CNPs a second. Sources: " +
                                            storms.storms(0).host()));

  const absl::Time delivered = absl::Now();
  EXPECT_TRUE(Eventually([&] {
    return FromProto(
               Must(aggregator.ListHosts("")).hosts(0).last_report_time()) >
           delivered;
  }));
  EXPECT_EQ(sim.Stop(SIGINT), 0) << sim.err();
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::count(Must(aggregator.ListHosts("")).hosts(),
                              v1::HOST_STATE_DEPARTED,
                              &v1::HostSummary::state) == 6;
  }));
}

TEST(SimulatedFleet, TheProgramFailsWhenItsHistoryIsRefused) {
  RunningAggregator aggregator({"--retention=24h"});
  Subprocess sim({ProgramPath("rdmascope-sim"),
                  "--aggregator=" + aggregator.address(), "--hosts=2",
                  "--interval=5m", "--history=30h"});
  EXPECT_EQ(sim.Wait(), 1);
  EXPECT_THAT(sim.err(), testing::HasSubstr("the aggregator refused"));
}

}  // namespace
}  // namespace rdmascope::sim
