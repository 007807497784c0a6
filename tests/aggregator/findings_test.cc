#include "aggregator/diagnosis/findings.h"

#include <functional>

#include "aggregator/query/queries.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class FindLeaksTest : public testing::Test {
 protected:
  void Run(TestHost& host, uint64_t from, uint64_t to,
           const std::function<std::vector<TestOwner>(uint64_t)>& owners) {
    for (uint64_t t = from; t <= to; t += 10) {
      fleet_.Send(host.Tick(t, {}, owners(t)));
    }
  }

  TestFleet fleet_;
  TestHost a_{"a"};
};

TEST_F(FindLeaksTest, NamesTheLeakerItsProcessAndTheTimeLeft) {
  TestHost b("b");
  (*a_.device().mutable_limits())["ah"] = 10'000;
  for (TestHost* host : {&a_, &b}) {
    Run(*host, 0, 1800, [](uint64_t t) -> std::vector<TestOwner> {
      return {{"red", {{"ah_estimated", t}}, 11, "train"},
              {"red", {{"ah_estimated", 200}}, 12, "train"},
              {"blue", {{"ah_estimated", 4400}}, 13}};
    });
  }
  const auto response = fleet_.Ask(FindLeaks);
  ASSERT_EQ(response.leaks_size(), 1);
  const v1::Leak& leak = response.leaks(0);
  EXPECT_EQ(leak.summary(),
            "red leaks AHs on 2 hosts: 4,000 live, growing by 7,200 an hour. "
            "Start with a dev0, pid 11 (app): it reaches its limit in about 60 "
            "minutes.");
  EXPECT_EQ(leak.time_to_limit().seconds(), 3600);
  const v1::LeakSite& site = leak.sites(0);
  EXPECT_EQ(site.job(), "train");
  EXPECT_EQ(site.device_count(), 6400);
  EXPECT_EQ(site.ah_method(), v1::AH_METHOD_ESTIMATED);
  ASSERT_EQ(site.processes_size(), 1);
  EXPECT_EQ(site.processes(0).growth(), 1800);
  EXPECT_THAT(leak.sites(1).time_to_limit_unknown(), HasSubstr("the limit"));
  EXPECT_TRUE(response.coverage().complete());

  fleet_.SetNow(20'000);
  fleet_.Maintain();
  EXPECT_THAT(fleet_.Ask(FindLeaks).leaks(), IsEmpty());
  EXPECT_EQ(fleet_.Ask(FindLeaks, Between(-1800, 1800)).DebugString(),
            response.DebugString());
}

TEST_F(FindLeaksTest, TimeLeftCountsALeakThatTheFilterHides) {
  (*a_.device().mutable_limits())["qp"] = 3000;
  Run(a_, 0, 600, [](uint64_t t) -> std::vector<TestOwner> {
    return {{"red", {{"qp", t}}, 1}, {"blue", {{"qp", 2 * t}}, 2}};
  });
  const auto response = fleet_.Ask(FindLeaks, "filter { tenants: 'red' }");
  ASSERT_EQ(response.leaks_size(), 1);
  EXPECT_EQ(response.leaks(0).time_to_limit().seconds(), 400);
}

TEST_F(FindLeaksTest, ALeakThatHasFilledItsDeviceIsStillReported) {
  (*a_.device().mutable_limits())["qp"] = 1000;
  Run(a_, 0, 3000, [](uint64_t t) -> std::vector<TestOwner> {
    return {{"red", {{"qp", std::min<uint64_t>(t, 900)}}, 1},
            {"blue", {{"qp", std::min<uint64_t>(t / 4, 100)}}, 2}};
  });
  const auto response = fleet_.Ask(FindLeaks);
  ASSERT_EQ(response.leaks_size(), 1);
  EXPECT_EQ(response.leaks(0).tenant(), "red");
  EXPECT_THAT(response.leaks(0).summary(), HasSubstr("has reached its limit"));
}

TEST_F(FindLeaksTest, KernelAhCountsGiveNoTimeLeftOnEfa) {
  a_.device().set_driver("efa");
  (*a_.device().mutable_limits())["ah"] = 1000;
  Run(a_, 0, 600, [](uint64_t t) -> std::vector<TestOwner> {
    return {{"red", {{"ah_estimated", t}}}};
  });
  const v1::Leak leak = fleet_.Ask(FindLeaks).leaks().at(0);
  EXPECT_FALSE(leak.has_time_to_limit());
  EXPECT_THAT(leak.sites(0).time_to_limit_unknown(), HasSubstr("EFA"));
}

TEST_F(FindLeaksTest, OnEfaTheSlotsGiveTheTimeLeft) {
  a_.device().set_driver("efa");
  (*a_.device().mutable_limits())["ah"] = 1000;
  for (uint64_t t = 0; t <= 600; t += 10) {
    TestTick tick = a_.Tick(
        t, {},
        {{"red", {{"ah_exact", 5 * t}, {"ah_slots", t / 2}}, 1},
         {"blue",
          {{"ah_exact", 9 * t}, {"ah_slots", std::min<uint64_t>(t, 100)}},
          2}});
    tick.batch.mutable_processes(0)
        ->mutable_ah_detail()
        ->set_distinct_destinations(t / 2);
    fleet_.Send(tick);
  }
  const auto response = fleet_.Ask(FindLeaks);
  ASSERT_EQ(response.leaks_size(), 2);
  const v1::LeakSite& red = response.leaks(0).sites(0);
  EXPECT_EQ(red.limit_kind(), v1::LIMIT_KIND_AH_SLOTS);
  EXPECT_EQ(red.device_count(), 400);
  EXPECT_EQ(red.time_to_limit().seconds(), 1200);
  EXPECT_EQ(red.processes(0).ah_detail().distinct_destinations(), 300);
  EXPECT_FALSE(response.leaks(1).has_time_to_limit());
  EXPECT_THAT(response.leaks(1).summary(),
              HasSubstr("never fill the device's table"));

  fleet_.SetNow(20'000);
  fleet_.Maintain();
  const auto usage =
      fleet_.Ask(ListResourceUsage,
                 "group_by: ['process', 'device'] order_by: 'ah_slots'" +
                     Between(300, 600));
  EXPECT_EQ(usage.usage().at(0).ah_detail().distinct_destinations(), 300);
  EXPECT_FALSE(usage.usage().at(1).has_ah_detail());
}

TestSet Failures(const char* tenant, const char* error, uint64_t count,
                 double start) {
  return {{{"failures", count}}, "ah_errors", 0, 0, tenant, "", error, start};
}

TEST_F(FindLeaksTest, AFullTableNamesItsHolderApartFromWhoIsRefused) {
  a_.device().set_driver("efa");
  (*a_.device().mutable_limits())["ah"] = 1000;
  for (uint64_t t = 0; t <= 3000; t += 10) {
    const uint64_t slots = std::min<uint64_t>(t, 990);
    std::vector<TestSet> sets = {Failures("green", "EPERM", t, 0)};
    if (t > 2000)
      sets.push_back(Failures("blue", "ENOMEM", (t - 2000) / 10, 2000));
    fleet_.Send(
        a_.Tick(t, sets,
                {{"red", {{"ah_exact", 3 * slots}, {"ah_slots", slots}}, 1},
                 {"blue", {{"ah_exact", 5000}, {"ah_slots", 10}}, 2}}));
  }
  const auto response = fleet_.Ask(FindLeaks);
  ASSERT_EQ(response.leaks_size(), 1);
  EXPECT_THAT(response.leaks(0).summary(),
              HasSubstr("has reached the limit of the device's AH table"));
  ASSERT_EQ(response.ah_shortages_size(), 1);
  EXPECT_EQ(
      response.ah_shortages(0).summary(),
      "a dev0 refused 100 AHs to blue. It now has 1,000 of 1,000 slots in "
      "use, and red holds 990.");
  EXPECT_EQ(
      fleet_.Ask(FindLeaks, "filter { tenants: 'red' }").ah_shortages_size(),
      1);
  EXPECT_THAT(
      fleet_.Ask(FindLeaks, "filter { tenants: 'green' }").ah_shortages(),
      IsEmpty());
}

TEST_F(FindLeaksTest, EinvalIsAShortageOnlyWhileTheDeviceIsFull) {
  a_.device().set_driver("rxe");
  (*a_.device().mutable_limits())["ah"] = 100;
  for (uint64_t t = 10; t <= 600; t += 10) {
    fleet_.Send(
        a_.Tick(t,
                {Failures("blue", "EINVAL", t / 10, 0),
                 Failures("blue", "EAGAIN", t, 0)},
                {{"red", {{"ah_exact", t > 300 && t <= 400 ? 100 : 5}}}}));
  }
  EXPECT_THAT(fleet_.Ask(FindLeaks, Between(0, 290)).ah_shortages(), IsEmpty());
  const auto shortages = fleet_.Ask(FindLeaks).ah_shortages();
  ASSERT_EQ(shortages.size(), 1);
  EXPECT_EQ(shortages[0].refused().at(0).count(), 11);
}

TEST_F(FindLeaksTest, ACgroupsLimitMayBeTheNearest) {
  (*a_.device().mutable_limits())["ah"] = 100'000;
  for (uint64_t t = 0; t <= 2000; t += 10) {
    const uint64_t ahs = std::min<uint64_t>(t, 900);
    std::vector<TestSet> sets = {
        {{{"objects", ahs + 100}, {"max_objects", 1000}},
         "cgroup",
         0,
         0,
         "red"}};
    if (t > 900) sets.push_back(Failures("red", "EAGAIN", t - 900, 900));
    fleet_.Send(a_.Tick(t, sets, {{"red", {{"ah_exact", ahs}, {"qp", 100}}}}));
  }
  const v1::LeakSite site =
      fleet_.Ask(FindLeaks, Between(0, 600)).leaks().at(0).sites(0);
  EXPECT_EQ(site.limit_kind(), v1::LIMIT_KIND_CGROUP);
  EXPECT_EQ(site.cgroup_count(), 700);
  EXPECT_EQ(site.time_to_limit().seconds(), 300);

  const auto response = fleet_.Ask(FindLeaks);
  EXPECT_THAT(response.leaks().at(0).summary(),
              HasSubstr("has reached its cgroup's limit"));
  EXPECT_EQ(
      response.ah_shortages().at(0).summary(),
      "A cgroup's rdma.max on a dev0 refused 1,100 AHs to red. It now has "
      "1,000 of 1,000 objects in use, and red holds 1,000.");
}

TEST_F(FindLeaksTest, AProcessDoesNotGrowByAChangeOfMethod) {
  Run(a_, 0, 1200, [](uint64_t t) -> std::vector<TestOwner> {
    const char* method = t < 300 ? "ah_estimated" : "ah_exact";
    return {{"red", {{method, t}}, 1},
            {"red", {{method, t < 300 ? 1 : 5000}}, 2}};
  });
  const v1::LeakSite site = fleet_.Ask(FindLeaks).leaks().at(0).sites(0);
  ASSERT_EQ(site.processes_size(), 1);
  EXPECT_EQ(site.processes(0).process().pid(), 1);
}

TEST_F(FindLeaksTest, EachTypeIsJudgedAlone) {
  Run(a_, 0, 600, [](uint64_t t) -> std::vector<TestOwner> {
    return {{"red", {{"qp", 5 + t / 10 % 2}, {"mr", t / 20}}}};
  });
  const auto response = fleet_.Ask(FindLeaks);
  ASSERT_EQ(response.leaks_size(), 1);
  EXPECT_EQ(response.leaks(0).type(), "mr");
  EXPECT_THAT(fleet_.Ask(FindLeaks, "types: 'qp'").leaks(), IsEmpty());
  EXPECT_THAT(fleet_.Ask(FindLeaks, "min_growth: 100").leaks(), IsEmpty());
}

TEST_F(FindLeaksTest, ATenantThatStartsMoreJobsIsNotLeaking) {
  Run(a_, 0, 1800, [](uint64_t t) {
    std::vector<TestOwner> owners;
    for (uint32_t job = 0; job <= t / 100; ++job) {
      owners.push_back({"red", {{"qp", 50}}, job + 1, std::to_string(job)});
    }
    return owners;
  });
  EXPECT_THAT(fleet_.Ask(FindLeaks).leaks(), IsEmpty());
}

TEST_F(FindLeaksTest, ALeakIsFoundAgainAfterItsProcessRestarts) {
  Run(a_, 0, 3000, [](uint64_t t) -> std::vector<TestOwner> {
    return {{"red", {{"qp", t % 2400}}, t < 2400 ? 1u : 2u}};
  });
  const v1::Leak leak = fleet_.Ask(FindLeaks).leaks().at(0);
  EXPECT_EQ(SecondsOf(leak.onset_time()), 2400);
  EXPECT_EQ(leak.sites(0).processes().at(0).process().pid(), 2);
}

TEST_F(FindLeaksTest, AChangeOfMethodIsNotGrowth) {
  Run(a_, 0, 1200, [](uint64_t t) -> std::vector<TestOwner> {
    if (t < 1100) return {{"red", {{"ah_estimated", t / 200}}}};
    return {{"red", {{"ah_exact", 900}}}};
  });
  const auto response = fleet_.Ask(FindLeaks);
  EXPECT_THAT(response.leaks(), IsEmpty());
  EXPECT_THAT(response.too_early_to_judge(), IsEmpty());
}

TEST_F(FindLeaksTest, ARiseTooYoungToJudgeIsListedApart) {
  Run(a_, 0, 120, [](uint64_t t) -> std::vector<TestOwner> {
    return {{"red", {{"qp", t}}}};
  });
  const auto response = fleet_.Ask(FindLeaks);
  EXPECT_THAT(response.leaks(), IsEmpty());
  EXPECT_EQ(response.too_early_to_judge().at(0).ShortDebugString(),
            "tenant: \"red\" types: \"qp\"");
  EXPECT_EQ(fleet_.Ask(FindLeaks, "window { seconds: 120 }").leaks_size(), 1);
}

class FindCnpStormsTest : public testing::Test {
 protected:
  // Ticks up to `to`, while the counter rises by `rate` a second.
  void Run(int to, uint64_t rate) {
    for (; time_ + 10 <= to; time_ += 10) {
      count_ += rate * 10;
      fleet_.Send(host_.Tick(time_ + 10, {{{{counter_, count_}}}},
                             {{"red", {{"qp", 1}}, 1, "train"}}));
    }
  }

  auto Storms(const std::string& request = "") {
    return fleet_.Ask(FindCnpStorms, request).storms();
  }

  TestFleet fleet_;
  TestHost host_{"a"};
  std::string counter_ = "np_cnp_sent";
  int time_ = 0;
  uint64_t count_ = 0;
};

TEST_F(FindCnpStormsTest, AStormFromNothingIsReportedAfterThirtySeconds) {
  Run(300, 0);
  Run(320, 200'000);
  EXPECT_THAT(Storms(), IsEmpty());
  Run(330, 260'000);
  const auto storms = Storms();
  ASSERT_EQ(storms.size(), 1);
  EXPECT_EQ(storms[0].summary(),
            "a dev0 port 1 is a congested receiver, sending up to 260,000 CNPs "
            "a second for 30 seconds. Used by red.");
  EXPECT_EQ(SecondsOf(storms[0].onset_time()), 300);
  EXPECT_EQ(SecondsOf(storms[0].peak_time()), 330);
  EXPECT_EQ(storms[0].mean_rate(), 220'000);
  EXPECT_THAT(storms[0].jobs(), ElementsAre("train"));
  EXPECT_EQ(Storms("filter { tenants: 'red' }").size(), 1);
  EXPECT_THAT(Storms("filter { tenants: 'blue' }"), IsEmpty());
}

TEST_F(FindCnpStormsTest, TheCongestedSideComesBeforeTheThrottled) {
  TestHost sender("b", "mana");
  TestHost efa("c", "efa");
  for (uint64_t t = 0; t <= 100; t += 10) {
    fleet_.Send(
        sender.Tick(t, {{{{"received_cnps", 900'000 * t}}},
                        {{{"received_cnp_count", 900'000 * t}}, "device", 0}}));
    fleet_.Send(efa.Tick(t, {{{{"tx_bytes", t}}}}));
  }
  Run(100, 50'000);
  const auto response = fleet_.Ask(FindCnpStorms);
  ASSERT_EQ(response.storms_size(), 2);
  EXPECT_EQ(response.storms(0).role(), v1::STORM_ROLE_CONGESTED_RECEIVER);
  const v1::CnpStorm& throttled = response.storms(1);
  EXPECT_EQ(throttled.role(), v1::STORM_ROLE_THROTTLED_SENDER);
  EXPECT_EQ(throttled.peak_rate(), 900'000);
  EXPECT_TRUE(throttled.began_earlier());
  EXPECT_TRUE(throttled.tenants_unknown());
  EXPECT_EQ(response.coverage().hosts_without_signal(), 1);
}

TEST_F(FindCnpStormsTest, SteadyControlBurstsAndResetsAreNoStorm) {
  Run(200, 15'000);
  for (int i = 0; i < 10; ++i) {
    Run(time_ + 10, 21'000);
    Run(time_ + 20, 12'000);
  }
  Run(time_ + 10, 5'000'000);
  Run(time_ + 60, 0);
  count_ = 7;
  Run(time_ + 60, 100);
  EXPECT_THAT(Storms(), IsEmpty());
  EXPECT_FALSE(Storms("min_rate: 10000").empty());
}

TEST_F(FindCnpStormsTest, ADipDoesNotEndAStormButCalmDoes) {
  Run(100, 0);
  Run(200, 100'000);
  Run(220, 0);
  Run(300, 11'000);
  Run(400, 0);
  Run(500, 30'000);
  const auto storms = Storms();
  ASSERT_EQ(storms.size(), 2);
  EXPECT_TRUE(storms[0].ongoing());
  EXPECT_FALSE(storms[1].ongoing());
  EXPECT_FALSE(storms[1].end_unknown());
  EXPECT_EQ(SecondsOf(storms[1].last_time()), 300);

  const auto past = Storms(Between(150, 250));
  ASSERT_EQ(past.size(), 1);
  EXPECT_EQ(SecondsOf(past[0].onset_time()), 100);
  EXPECT_TRUE(past[0].ongoing());
  EXPECT_THAT(Storms(Between(310, 390)), IsEmpty());
}

TEST_F(FindCnpStormsTest, AStormWhoseHostFallsSilentHasNoKnownEnd) {
  Run(100, 100'000);
  fleet_.SetNow(400);
  const auto response = fleet_.Ask(FindCnpStorms);
  EXPECT_FALSE(response.storms().at(0).ongoing());
  EXPECT_TRUE(response.storms(0).end_unknown());
  EXPECT_EQ(response.coverage().hosts_silent(), 1);
}

}  // namespace
}  // namespace rdmascope
