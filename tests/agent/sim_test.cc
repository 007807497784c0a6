#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/sim/demo.h"
#include "agent/sim/scenarios/library.h"
#include "agent/sim/scoring/replay.h"
#include "agent/sim/scoring/scorecard.h"
#include "common/proto_time.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "rdmascope/v1/incident.pb.h"
#include "tests/agent/sim_readings.h"
#include "tests/support/assertions.h"

namespace rdmascope::sim {
namespace {

namespace io = google::protobuf::io;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

constexpr absl::Time kNow = absl::FromUnixSeconds(1'800'000'000);

// Of a host's first device, at each tick of history. Empty if it has none.
std::vector<uint64_t> History(const Plan& plan, size_t index,
                              const std::string& counter) {
  std::vector<uint64_t> values;
  for (const auto& [time, value] : Readings(plan, {index, 0}, counter, kNow))
    values.push_back(value);
  return values;
}

TEST(Demo, IsDecidedByItsSeed) {
  const auto history = [](uint64_t seed) {
    return History(Must(PlanDemo({.seed = seed, .now = kNow})), 0,
                   "port_xmit_data");
  };
  EXPECT_EQ(history(1).size(), 721);
  EXPECT_EQ(history(1), history(1));
  EXPECT_NE(history(1), history(2));
}

TEST(Demo, MarksEveryHostAsSimulated) {
  std::set<std::string> drivers;
  std::set<std::string> ids;
  const Plan plan = Must(PlanDemo({.hosts = 1000, .now = kNow}));
  for (size_t index = 0; index < plan.hosts.size(); ++index) {
    const auto schema = SimulatedHost(plan, index).Tick()->schema;
    EXPECT_TRUE(schema->host().simulated());
    EXPECT_THAT(schema->host().name(), StartsWith("sim-"));
    EXPECT_EQ(schema->host().labels().at("simulated"), "true");
    drivers.insert(schema->devices(0).driver());
    ids.insert(schema->host().id());
  }
  EXPECT_THAT(drivers, ElementsAre("efa", "mana", "mlx5"));
  EXPECT_EQ(ids.size(), 1000);
}

TEST(Demo, WrapsNarrowCounters) {
  const std::vector<uint64_t> values =
      History(Must(PlanDemo({.now = kNow})), 0, "rx_write_requests");
  EXPECT_FALSE(std::ranges::is_sorted(values));
  EXPECT_LE(std::ranges::max(values), UINT32_MAX);
}

TEST(Demo, KeepsCnpsSteadyButInTheStorm) {
  const Plan plan = Must(PlanDemo({.hosts = 12, .leaks = 0, .now = kNow}));
  ASSERT_EQ(plan.faults.size(), 1);
  EXPECT_GE(plan.faults[0].victims.size(), 3);
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    const Hardware& hardware = *plan.hosts[host].machine.hardware;
    if (!hardware.has_cnps()) continue;
    const std::vector<uint64_t> sent = History(
        plan, host, hardware.driver == "mana" ? "sent_cnps" : "np_cnp_sent");
    uint32_t peak = 0;
    for (size_t i = 1; i < sent.size(); ++i)
      peak = std::max(peak, static_cast<uint32_t>(sent[i] - sent[i - 1]) / 10);
    if (host == plan.faults[0].sources[0].host) {
      EXPECT_NEAR(peak, 200'000, 25'000);
    } else {
      EXPECT_THAT(peak, testing::AllOf(testing::Gt(0), testing::Lt(15'000)));
    }
  }
}

TEST(Demo, TracesAsManyAhsAsAreLiveEvenAtTheLimit) {
  Plan plan = Must(PlanDemo({.hosts = 6, .storms = 0, .now = kNow}));
  const DeviceRef site = plan.faults[0].sources[0];
  const std::string& tenant = plan.jobs[plan.faults[0].job].tenant;
  plan.hosts[site.host].machine.limits[kAh] = 700;
  const auto last = [&](const char* counter, const std::string& owner) {
    return Readings(plan, site, counter, kNow, owner).rbegin()->second;
  };
  EXPECT_EQ(last("ah_slots", ""), 700);
  EXPECT_EQ(last("creates", tenant) - last("destroys", tenant),
            last("ah_exact", tenant));
}

TEST(Demo, RefusesFaultsThatDoNotFit) {
  EXPECT_THAT(PlanDemo({.hosts = 1, .now = kNow}).status(),
              IsError(absl::StatusCode::kInvalidArgument,
                      "--storms=1 needs more --hosts"));
  EXPECT_OK(PlanDemo({.hosts = 1, .storms = 0, .now = kNow}).status());
  EXPECT_OK(PlanDemo({.hosts = 2, .now = kNow}).status());
  EXPECT_THAT(PlanDemo({.hosts = 0, .now = kNow}).status(),
              IsError(absl::StatusCode::kInvalidArgument, "--hosts"));
}

Plan PlanOf(const std::string& name, uint64_t seed) {
  return Must(ChooseScenarios(name)).at(0)->MakePlan(seed);
}

std::string Records(const Plan& plan) {
  std::string bytes;
  io::StringOutputStream out(&bytes);
  WriteRecords(plan, out);
  return bytes;
}

TEST(Scenarios, SendTheSameWithoutTheirGroundTruth) {
  Plan plan = PlanOf("two_faults", 1);
  const std::string records = Records(plan);
  plan.faults.clear();
  EXPECT_TRUE(Records(plan) == records);
  EXPECT_TRUE(Records(PlanOf("two_faults", 1)) == records);
  EXPECT_FALSE(Records(PlanOf("two_faults", 2)) == records);
}

TEST(Scenarios, HaveFaultsOnlyAfterHalfAnHourAndTimeToFindThem) {
  for (const Scenario& scenario : Scenarios()) {
    for (uint64_t seed = 1; seed <= 10; ++seed) {
      SCOPED_TRACE(absl::StrCat(scenario.name, " ", seed));
      const Plan plan = scenario.MakePlan(seed);
      EXPECT_EQ(plan.faults.empty(), scenario.healthy);
      EXPECT_GE(plan.hosts.size(), 8);
      for (const Fault& fault : plan.faults) {
        EXPECT_GE(fault.period.from, 30 * kMinute);
        EXPECT_GT(fault.deadline, fault.period.from);
        EXPECT_LT(fault.deadline, plan.length);
        EXPECT_FALSE(fault.sources.empty());
      }
    }
  }
}

TEST(Scenarios, ReplaceAboutThirtyPercentOfHostsADay) {
  double ended = 0;
  double host_days = 0;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    const Plan plan = PlanOf("fleet_day", seed);
    host_days += plan.HostDays();
    for (const HostPlan& host : plan.hosts) ended += host.life.until < kDay;
  }
  EXPECT_NEAR(ended / host_days, 0.3, 0.04);
}

TEST(Scenarios, LeakUpToTheLimitInTheStatedTime) {
  int exhausted = 0;
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    const Plan plan = PlanOf("leak", seed);
    const Fault& leak = plan.faults[0];
    const Seconds left = *leak.time_to_exhaustion;
    if (leak.period.from + left > leak.deadline) continue;
    SCOPED_TRACE(Describe(plan, leak));
    ++exhausted;
    const HostPlan& host = plan.hosts[leak.sources[0].host];
    const Object type =
        std::ranges::find(host.tenancies, leak.job, &Tenancy::job)
            ->growths[0]
            .object;
    const auto used_after = [&](Seconds time) {
      const std::string counter = type != kAh   ? kObjectNames[type]
                                  : host.traced ? "ah_exact"
                                                : "ah_estimated";
      const auto counts = Readings(plan, leak.sources[0], counter,
                                   plan.TimeAt(leak.period.from + time));
      return static_cast<double>(counts.rbegin()->second) /
             host.machine.limits[type];
    };
    EXPECT_LT(used_after(left / 2), 0.75);
    EXPECT_NEAR(used_after(left + kMinute), 0.98, 0.021);
  }
  EXPECT_GE(exhausted, 3);
}

TEST(Scenarios, DeliverABacklogAfterTheLiveBatchAndLoseNothing) {
  const std::string bytes = Records(PlanOf("late_delivery", 1));
  io::ArrayInputStream in(bytes.data(), static_cast<int>(bytes.size()));
  std::map<uint64_t, uint64_t> runs;  // By stream.
  std::map<uint64_t, std::set<uint64_t>> sequences;
  std::set<uint64_t> reordered;
  int64_t clock = 0;
  for (v1::ReplayRecord record;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&record, &in,
                                                                nullptr);
       record.Clear()) {
    ASSERT_GE(record.arrival_unix_ms(), clock);
    clock = record.arrival_unix_ms();
    if (record.request().has_schema())
      runs[record.stream()] = record.request().schema().run_id();
    for (const v1::Batch& batch : record.request().batches()) {
      ASSERT_TRUE(runs.contains(record.stream()));
      std::set<uint64_t>& seen = sequences[runs[record.stream()]];
      ASSERT_TRUE(seen.insert(batch.sequence()).second);
      if (*seen.rbegin() > batch.sequence() + 100)
        reordered.insert(runs[record.stream()]);
    }
  }
  EXPECT_GE(reordered.size(), 3);
  for (const uint64_t run : reordered)
    EXPECT_EQ(sequences[run].size(), *sequences[run].rbegin());
}

TEST(Scenarios, SuggestTheNameThatWasMeant) {
  EXPECT_THAT(ChooseScenarios("leak,cnp_strom").status(),
              IsError(absl::StatusCode::kInvalidArgument,
                      "did you mean \"cnp_storm\""));
}

Scorecard ScoreThresholds(const std::string& scenario) {
  Scorecard card;
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    const Plan plan = PlanOf(scenario, seed);
    std::string unused;
    io::StringOutputStream out(&unused);
    card.Add(plan, WriteRecords(plan, out));
  }
  return card;
}

// Which also shows that these faults reach the counters.
TEST(Baseline, FindsPlainFaultsAndIsFooledBySteadyCongestion) {
  for (const char* kind :
       {"cnp_storm", "pfc_storm", "credit_stall", "port_down", "port_flapping",
        "device_missing", "physical_errors", "agent_silent", "source_blind"}) {
    EXPECT_EQ(ScoreThresholds(kind).kinds[kind].found, (Tally{3, 3})) << kind;
  }
  EXPECT_GT(ScoreThresholds("steady_congestion").false_pages, 10);
}

class Scoring : public testing::Test {
 protected:
  // The right answer to a fault, `delay` after its onset.
  Alert Answer(Seconds delay, size_t index = 0) const {
    const Fault& fault = plan_.faults[index];
    const Alert::Suspect source = {plan_.hosts[fault.sources[0].host].name,
                                   plan_.DeviceName(fault.sources[0])};
    return {.kind = fault.kind,
            .pages = true,
            .opened = plan_.TimeAt(fault.period.from + delay),
            .hosts = {source.host},
            .first_suspect = source,
            .last_suspect = source};
  }
  std::vector<std::string> Score(std::vector<Alert> alerts) {
    card_ = {};
    return card_.Add(plan_, std::move(alerts));
  }
  std::string Table() const { return RenderScores(card_, {}); }

  Plan plan_ = PlanOf("cnp_storm", 1);
  Scorecard card_;
};

#define EXPECT_ROW(row) EXPECT_THAT(Table(), testing::HasSubstr(row))

TEST_F(Scoring, PassesTheRightAnswer) {
  EXPECT_THAT(Score({Answer(59)}), IsEmpty());
  EXPECT_ROW("| cnp_storm | 1 | 1.000 | 1.000 |");
  EXPECT_ROW("within 60 s | 1.000 (1 of 1)");
  EXPECT_ROW("on opening | 1.000 (1 of 1)");
}

TEST_F(Scoring, FailsAMissAndARepeat) {
  EXPECT_THAT(Score({}), ElementsAre(StartsWith("missed")));
  EXPECT_ROW("| cnp_storm | 1 | - | 0.000 |");
  EXPECT_ROW("within 60 s | 0.000 (0 of 1)");
  EXPECT_THAT(Score({Answer(900), Answer(30)}),
              ElementsAre(StartsWith("repeated")));
  EXPECT_ROW("| cnp_storm | 1 | 0.500 | 1.000 |");
  EXPECT_THAT(RenderScores({}, card_),
              testing::HasSubstr("| 0.500 | 1.000 | 1.000 |"));
}

TEST_F(Scoring, FailsTheWrongTime) {
  EXPECT_THAT(Score({Answer(61)}), ElementsAre(StartsWith("slow (61 s)")));
  EXPECT_ROW("within 60 s | 0.000 (0 of 1)");
  EXPECT_THAT(Score({Answer(301)}),
              ElementsAre(StartsWith("late"), StartsWith("missed")));
  EXPECT_ROW("| cnp_storm | 1 | 0.000 | 0.000 |");
  EXPECT_THAT(Score({Answer(-1)}),
              ElementsAre(StartsWith("false"), StartsWith("missed")));
}

TEST_F(Scoring, FailsTheWrongSourceHostOrKind) {
  Alert alert = Answer(30);
  alert.first_suspect.host = plan_.hosts[plan_.faults[0].victims[0].host].name;
  EXPECT_THAT(Score({alert}), ElementsAre(StartsWith("wrong source")));
  EXPECT_ROW("on opening | 0.000 (0 of 1)");
  alert.hosts = {plan_.hosts.back().name};
  EXPECT_THAT(Score({alert}),
              ElementsAre(StartsWith("false"), StartsWith("missed")));
  alert = Answer(40);
  alert.kind = "straggler";
  EXPECT_THAT(Score({Answer(30), alert}), ElementsAre(StartsWith("false")));
  EXPECT_ROW("| straggler | 0 | 0.000 | - |");
}

TEST_F(Scoring, FailsOneIncidentForTwoFaults) {
  plan_ = PlanOf("twin_faults", 1);
  Alert both = Answer(4 * kMinute);
  both.hosts.push_back(Answer(0, 1).hosts[0]);
  Score({both});
  EXPECT_EQ(card_.kinds[both.kind].found, (Tally{1, 2}));
}

TEST_F(Scoring, HoldsALeakToAQuarterOfItsTime) {
  Fault& leak = plan_.faults[0];
  leak.kind = "leak";
  leak.time_to_exhaustion = 2 * kHour;
  leak.deadline = leak.period.from + 125 * kMinute;
  EXPECT_THAT(Score({Answer(29 * kMinute)}), IsEmpty());
  EXPECT_THAT(Score({Answer(31 * kMinute)}), ElementsAre(StartsWith("slow")));
  Alert full = Answer(2 * kHour);
  full.kind = "exhaustion";
  EXPECT_THAT(Score({full}), ElementsAre(StartsWith("slow")));
  EXPECT_ROW("| leak | 1 | 1.000 | 1.000 |");
  EXPECT_THAT(Score({Answer(kMinute), full}),
              ElementsAre(StartsWith("repeated exhaustion")));
}

TEST_F(Scoring, FailsAPageForAFaultLongOver) {
  plan_ = PlanOf("late_delivery", 1);
  Alert alert = Answer(kHour);
  EXPECT_THAT(Score({alert}), ElementsAre(StartsWith("stale")));
  EXPECT_ROW("did not page | 0.000 (0 of 1)");
  alert.pages = false;
  EXPECT_THAT(Score({alert}), IsEmpty());
}

TEST_F(Scoring, CountsFalsePagesByHealthyHostDays) {
  const Alert page = Answer(30);
  Alert warning = page;
  warning.pages = false;
  plan_.faults.clear();
  plan_.hosts.assign(5000, {.life = {.until = kDay}});
  plan_.length = 2 * kDay;
  Score({page, warning, warning});
  // The bounds of Poisson counts of 1 and 2 are 4.744 and 6.296.
  EXPECT_ROW("| 2.00 (1; at most 9.49) |");
  EXPECT_ROW("| 4.00 (2; at most 12.59) |");
}

TEST(Incidents, BecomeAlertsWhenTheyReachAWarning) {
  std::string bytes;
  const auto write = [&](const char* id, v1::Severity severity, int updated,
                         const char* host) {
    v1::Incident incident;
    incident.set_id(id);
    incident.set_severity(severity);
    *incident.mutable_open_time() = ToProto(kNow);
    *incident.mutable_update_time() = ToProto(kNow + absl::Seconds(updated));
    incident.add_hosts(host);
    incident.add_findings()->set_host(host);
    io::StringOutputStream out(&bytes);
    google::protobuf::util::SerializeDelimitedToZeroCopyStream(incident, &out);
  };
  write("a", v1::SEVERITY_WARNING, 0, "first");
  write("b", v1::SEVERITY_INFO, 0, "other");
  write("c", v1::SEVERITY_INFO, 0, "never");
  write("a", v1::SEVERITY_CRITICAL, 20, "second");
  write("b", v1::SEVERITY_WARNING, 100, "other");
  io::ArrayInputStream in(bytes.data(), static_cast<int>(bytes.size()));
  const std::vector<Alert> alerts = Must(ReadIncidents(in));
  ASSERT_EQ(alerts.size(), 2);
  EXPECT_EQ(alerts[0].opened, kNow + absl::Seconds(5));
  EXPECT_TRUE(alerts[0].pages);
  EXPECT_THAT(alerts[0].hosts, ElementsAre("first"));
  EXPECT_EQ(alerts[0].first_suspect.host, "first");
  EXPECT_EQ(alerts[0].last_suspect.host, "second");
  EXPECT_EQ(alerts[1].opened, kNow + absl::Seconds(105));
  EXPECT_FALSE(alerts[1].pages);

  io::ArrayInputStream cut(bytes.data(), static_cast<int>(bytes.size()) - 1);
  EXPECT_THAT(ReadIncidents(cut).status(),
              IsError(absl::StatusCode::kDataLoss, "not incidents"));
}

}  // namespace
}  // namespace rdmascope::sim
