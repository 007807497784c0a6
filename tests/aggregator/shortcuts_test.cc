// Passing over calm hosts, and sharing a scan among threads, change no answer.
// Sums are of integers here, as rounding depends on their order.

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/query/host_map.h"
#include "aggregator/query/host_view.h"
#include "aggregator/query/queries.h"
#include "common/protocol.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int kEnd = 2700;

// A host that is calm until something is done to it.
struct Subject {
  explicit Subject(const std::string& name) : host(name) {}

  void Tick(int time, TestFleet& fleet) {
    for (auto& [name, value] : port) value += rise[name];
    held["ah_estimated"] += leak;
    std::vector<TestSet> sets = extra;
    if (!port.empty()) sets.push_back({port});
    if (traced) sets.push_back({{{"creates", 5}}, scope::kAhCalls, 0, 0, "a"});
    std::vector<TestOwner> owners;
    if (counted) owners.push_back({"a", held});
    TestTick tick = host.Tick(time, sets, owners);
    tick.batch.set_farewell(std::exchange(farewell, v1::FAREWELL_UNSPECIFIED));
    if (time < late_until) {
      backlog.push_back(std::move(tick));
    } else if (time >= silent_until) {
      fleet.Send(std::move(tick));
      for (TestTick& old : std::exchange(backlog, {})) fleet.Send(old);
    }
  }

  TestHost host;
  Counters port = {{"np_cnp_sent", 7}, {"rp_cnp_handled", 9}};
  Counters rise = {{"np_cnp_sent", 500}};
  Counters held = {
      {"ah_estimated", 50}, {"qp", 4}, {"mr", 4}, {"cq", 4}, {"pd", 1}};
  uint64_t leak = 0;
  bool counted = true;
  bool traced = true;
  std::vector<TestSet> extra;
  v1::Farewell farewell = v1::FAREWELL_UNSPECIFIED;
  int silent_until = 0;
  int late_until = 0;
  std::vector<TestTick> backlog;
};

using Mishap = std::function<void(Subject&, int time)>;

std::vector<Mishap> Mishaps() {
  return {
      [](Subject&, int) {},
      [](Subject& s, int) { s.rise["np_cnp_sent"] = 900'000; },
      [](Subject& s, int) { s.rise["rp_cnp_handled"] = 59'000; },
      [](Subject& s, int) { s.port["np_cnp_sent"] = 1; },
      [](Subject& s, int) { s.port.erase("rp_cnp_handled"); },
      [](Subject& s, int) { s.port.clear(); },
      [](Subject& s, int) { s.port["cc_tx_cnp_pkts"] = 3; },
      [](Subject& s, int) { s.leak = 1; },
      [](Subject& s, int) { s.held["qp"] += 9; },
      [](Subject& s, int) { s.held.erase("mr"); },
      [](Subject& s, int) { s.counted = false; },
      [](Subject& s, int) { s.traced = false; },
      [](Subject& s, int time) {
        s.extra.push_back({{{"failures", 3}},
                           scope::kAhErrors,
                           0,
                           0,
                           "a",
                           "",
                           "EAGAIN",
                           time - 5});
      },
      [](Subject& s, int time) { s.silent_until = time + 60; },
      [](Subject& s, int) { s.silent_until = kEnd + 1; },
      [](Subject& s, int time) { s.late_until = time + 100; },
      [](Subject& s, int time) { s.host.Reboot(time - 5); },
      [](Subject& s, int) { s.host.StepClock(-100); },
      [](Subject& s, int) { s.farewell = v1::FAREWELL_HOST_DEPARTING; },
      [](Subject& s, int) { (*s.host.host().mutable_labels())["rack"] = "r"; },
      [](Subject& s, int) {
        v1::SourceStatus& source = *s.host.schema().add_sources();
        source.set_source("netlink");
        source.set_state(v1::SOURCE_STATE_UNAVAILABLE);
      },
  };
}

// Each mishap befalls one host early, and another at any time.
void RunFleet(int seed, TestFleet& fleet) {
  std::mt19937 random(seed);
  const std::vector<Mishap> mishaps = Mishaps();
  std::vector<Subject> subjects;
  std::vector<int> times;
  for (size_t i = 0; i < 2 * mishaps.size(); ++i) {
    subjects.emplace_back(absl::StrCat("h", random() % 1000, "-", i));
    times.push_back(10 * static_cast<int>(1 + random() % (i % 2 ? 269 : 30)));
  }
  for (int time = 0; time <= kEnd; time += 10) {
    for (size_t i = 0; i < subjects.size(); ++i) {
      if (time == times[i]) mishaps[i / 2](subjects[i], time);
      subjects[i].Tick(time, fleet);
    }
  }
  fleet.Commit();
}

std::vector<std::string> PassedOver(TestFleet& fleet, TimeRange Calm::* spell,
                                    int start, int end) {
  fleet.Commit();
  std::vector<std::string> ids;
  EXPECT_OK(fleet.store().Scan(
      {.time = ScanRange({MsAt(start), MsAt(end)}), .unless_calm = spell},
      [&](const HostHistory& host) {
        if (host.passed_over) ids.push_back(host.life.host().id());
        return absl::OkStatus();
      }));
  return ids;
}

// Only an open partition's journal brings back what the store knew of calm.
void ForgetCalm(TestFleet& fleet, int now) {
  fleet.SetNow(now + 2 * 3600);
  fleet.Maintain();
  fleet.Reopen();
  fleet.SetNow(now);
}

void SealTheFirstHour(TestFleet& fleet) {
  fleet.Commit();
  fleet.SetNow(5060);
  fleet.Maintain();
}

class ShortcutsTest : public ::testing::TestWithParam<int> {};

TEST_P(ShortcutsTest, CalmHostsCountAsIfTheyWereRead) {
  TestFleet fleet;
  RunFleet(GetParam(), fleet);
  fleet.SetNow(kEnd + 100);
  const auto answers = [&] {
    std::vector<std::string> all;
    for (const int end : {1500, 2100, kEnd, kEnd + 25, kEnd + 30}) {
      for (const int length : {20, 400, 1200}) {
        for (const char* filter : {"", R"(filter { tenants: "a" })"}) {
          const std::string request = Between(end - length, end) + filter;
          all.push_back(fleet.Ask(FindLeaks, request).DebugString());
          all.push_back(fleet.Ask(FindCnpStorms, request).DebugString());
        }
        const std::string window = Between(end - length, end);
        all.push_back(
            fleet.Ask(FindLeaks, window + R"(types: "mr")").DebugString());
        all.push_back(
            fleet.Ask(FindLeaks, window + "min_growth: 2").DebugString());
        all.push_back(
            fleet.Ask(FindCnpStorms, window + "min_rate: 5000").DebugString());
      }
    }
    return all;
  };
  for (const auto spell : {&Calm::cnps, &Calm::holdings}) {
    EXPECT_GT(PassedOver(fleet, spell, kEnd - 400, kEnd).size(), 15);
  }
  const std::vector<std::string> quick = answers();

  ForgetCalm(fleet, kEnd + 100);
  for (const auto spell : {&Calm::cnps, &Calm::holdings}) {
    ASSERT_THAT(PassedOver(fleet, spell, kEnd - 20, kEnd), IsEmpty());
  }
  const std::vector<std::string> thorough = answers();
  for (size_t i = 0; i < quick.size(); ++i) ASSERT_EQ(quick[i], thorough[i]);
}

TEST_P(ShortcutsTest, AnyNumberOfThreadsGivesOneAnswer) {
  TestFleet fleet;
  RunFleet(GetParam(), fleet);
  const auto answers = [&](size_t threads) {
    fleet.SetThreads(threads);
    std::vector<std::string> all;
    for (const char* measure :
         {R"(signal: "cnp_sent" function: "increase")", R"(signal: "qp")",
          R"(counter: "rp_cnp_handled" function: "increase")",
          R"(counter: "nonesuch" function: "rate")"}) {
      const std::string request = Between(100, kEnd) + measure;
      all.push_back(fleet.Ask(MapHosts, request).DebugString());
      for (
          const char* more :
          {"", R"( group_by: "fleet")", R"( group_by: "label:rack")",
           R"( group_by: ["tenant", "label:row"] filter { tenants: ["a", "b"] })"}) {
        all.push_back(fleet.Ask(Rank, request + more).DebugString());
        all.push_back(fleet.Ask(QueryRange, request + more + " page_size: 3")
                          .DebugString());
      }
    }
    return all;
  };
  const std::vector<std::string> alone = answers(1);
  for (const size_t threads : {2, 7}) {
    const std::vector<std::string> shared = answers(threads);
    for (size_t i = 0; i < alone.size(); ++i) ASSERT_EQ(shared[i], alone[i]);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, ShortcutsTest, ::testing::Range(1, 5));

TEST(ScanTest, FindsTheBatchesOfAPartitionThatOpensWhileItRuns) {
  TestFleet fleet;
  std::vector<Subject> subjects;
  for (int i = 100; i < 300; ++i) {
    subjects.emplace_back(absl::StrCat("h", i)).Tick(3590, fleet);
  }
  fleet.Commit();
  size_t hosts = 0;
  ASSERT_OK(fleet.store().Scan(
      {.time = {0, MsAt(4000)}}, [&](const HostHistory& host) {
        if (hosts++ == 0) {
          subjects.back().Tick(3600, fleet);
          fleet.Commit();
        }
        EXPECT_EQ(host.presence.back().time.last, host.life.whole.time.last);
        return absl::OkStatus();
      }));
  EXPECT_EQ(hosts, subjects.size());
}

TEST(CalmTest, PortsThatArePassedOverStillCountAsPeers) {
  // A level is usual once over a quarter of the ports have it.
  for (const auto& [calm_hosts, storms] : {std::pair(24, 8), {20, 0}}) {
    TestFleet fleet;
    std::vector<Subject> subjects;
    for (int i = 0; i < 8 + calm_hosts; ++i) {
      subjects.emplace_back(absl::StrCat("h", i));
      if (i < 8) subjects.back().rise["np_cnp_sent"] = 300'000;
    }
    for (int time = 0; time <= 1100; time += 10) {
      for (Subject& subject : subjects) subject.Tick(time, fleet);
    }
    EXPECT_EQ(PassedOver(fleet, &Calm::cnps, 1000, 1100).size(), calm_hosts);
    EXPECT_EQ(fleet.Ask(FindCnpStorms, Between(1000, 1100)).storms_size(),
              storms);
  }
}

TEST(CalmTest, SurvivesARestartAsFarBackAsTheJournalGoes) {
  TestFleet fleet;
  Subject subject("h");
  for (int time = 0; time <= 5000; time += 10) subject.Tick(time, fleet);
  SealTheFirstHour(fleet);
  EXPECT_THAT(PassedOver(fleet, &Calm::cnps, 1000, 5000), ElementsAre("h"));
  fleet.Reopen();
  EXPECT_THAT(PassedOver(fleet, &Calm::cnps, 1000, 5000), IsEmpty());
  for (int time = 5010; time <= 6100; time += 10) subject.Tick(time, fleet);
  fleet.Reopen();
  EXPECT_THAT(PassedOver(fleet, &Calm::cnps, 6000, 6100), ElementsAre("h"));
}

TEST(CalmTest, DoesNotStandInForHistoryThatWasDropped) {
  TestFleet fleet({.max_bytes = 1});
  Subject subject("h");
  for (int time = 0; time <= 5000; time += 10) subject.Tick(time, fleet);
  SealTheFirstHour(fleet);
  EXPECT_THAT(PassedOver(fleet, &Calm::cnps, 2000, 3000), IsEmpty());
  EXPECT_THAT(PassedOver(fleet, &Calm::cnps, 4600, 5000), ElementsAre("h"));
}

}  // namespace
}  // namespace rdmascope
