// From readings to incidents: what is one, what is two and what is none.

#include "gmock/gmock.h"
#include "tests/aggregator/diagnosis/watched_fleet.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::UnorderedElementsAre;

constexpr char kSent[] = "port/np_cnp_sent";
constexpr char kReceived[] = "port/rp_cnp_handled";

// The first host is the receiver.
void Incast(const std::vector<Node*>& job, double cnps) {
  for (Node* node : job) {
    const bool receiver = node == job[0];
    node->rates[kSent] = receiver ? cnps : 0;
    node->rates[kReceived] =
        receiver ? 0 : cnps / static_cast<double>(job.size() - 1);
    node->Load(receiver || cnps == 0 ? 1 : 0.5);
  }
}

TEST(Storms, AnIncastOf200HostsIsOnePageThatNamesEveryone) {
  WatchedFleet fleet;
  const std::vector<Node*> job = fleet.AddJob("train", 200);
  for (Node* node : job) {
    node->Label("zone", "z1");
    node->Label("rack", node == job[0] ? "r1" : "r2");
    node->host.device().set_firmware_version("28.39");
  }
  Incast(job, 0);
  fleet.Run(300);
  for (Node* node : job) node->host.device().set_firmware_version("28.41");
  fleet.Run(30);
  Incast(job, 250'000);
  fleet.Run(20);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
  fleet.Run(10);

  EXPECT_THAT(fleet.Seen(), ElementsAre("cnp_storm open critical"));
  const v1::Incident& storm = fleet.Only();
  EXPECT_EQ(
      storm.summary(),
      "CNP storm: train0 dev0 port 1 is a congested receiver, sending up to "
      "250,000 CNPs a second (usually up to 0). In all: 1 congested receiver "
      "and 199 throttled senders, on 200 hosts of zone z1. It affects "
      "train-team. Shortly before, firmware went from 28.39 to 28.41 (200 "
      "hosts).");
  EXPECT_EQ(storm.scope(), "host/train0");
  EXPECT_EQ(SecondsOf(storm.onset_time()), 330);
  EXPECT_THAT(storm.shared_labels(),
              UnorderedElementsAre(Pair("zone", "z1"), Pair("driver", "mlx5"),
                                   Pair("firmware", "28.41")));
  EXPECT_EQ(storm.findings(1).role(), v1::FINDING_ROLE_VICTIM);
  EXPECT_THAT(storm.findings(1).summary(),
              HasSubstr("sends 50% less than before"));
}

TEST(Storms, TwoAtOnceStayTwoAndClearApart) {
  WatchedFleet fleet;
  const std::vector<Node*> a = fleet.AddJob("a", 3);
  const std::vector<Node*> b = fleet.AddJob("b", 3);
  fleet.Run(900, [&](double t) {
    Incast(a, t > 600 ? 100'000 : 0);
    Incast(b, t > 600 ? 90'000 : 0);
  });
  Incast(a, 0);
  fleet.Run(110);
  EXPECT_THAT(fleet.Seen(), ElementsAre("cnp_storm open critical",
                                        "cnp_storm open critical"));
  fleet.Run(10);
  EXPECT_THAT(fleet.Seen(), ElementsAre("cnp_storm cleared critical",
                                        "cnp_storm open critical"));
  EXPECT_THAT(fleet.incidents()[0].hosts(), ElementsAre("a0", "a1", "a2"));
  EXPECT_THAT(fleet.incidents()[1].hosts(), ElementsAre("b0", "b1", "b2"));
  EXPECT_EQ(SecondsOf(fleet.incidents()[0].end_time()), 900);
  EXPECT_EQ(fleet.incidents()[0].timeline().rbegin()->text(),
            "Cleared: readings are back to normal.");
}

TEST(Storms, OneThatBeginsJustAfterAnotherIsItsOwn) {
  WatchedFleet fleet;
  const std::vector<Node*> a = fleet.AddJob("a", 3);
  const std::vector<Node*> b = fleet.AddJob("b", 3);
  fleet.Run(900, [&](double t) {
    Incast(a, t > 600 ? 100'000 : 0);
    Incast(b, t > 630 ? 900'000 : 0);
  });
  ASSERT_EQ(fleet.incidents().size(), 2);
  EXPECT_THAT(fleet.incidents()[1].hosts(), ElementsAre("b0", "b1", "b2"));
}

TEST(Storms, SteadyCongestionIsNoneUntilItLeapsAboveItsOwnPast) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a");
  node.rates[kSent] = 0;
  node.Load(0.01);
  fleet.Run(1200);
  node.Load(1);
  node.rates[kSent] = 45'000;
  fleet.Run(3600);
  node.rates[kSent] = 90'000;
  fleet.Run(120);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
  node.rates[kSent] = 150'000;
  fleet.Run(30);
  EXPECT_THAT(fleet.Seen(), ElementsAre("cnp_storm open warning"));
  EXPECT_NEAR(fleet.Only().findings(0).evidence(0).usual(), 45'000, 500);
}

TEST(Storms, APortThatOnlyJoinsItsPeersIsInNone) {
  WatchedFleet fleet;
  const std::vector<Node*> job = fleet.AddJob("train", 9);
  for (Node* node : job) node->rates[kSent] = node == job[0] ? 0 : 40'000;
  fleet.Run(900);
  job[0]->rates[kSent] = 50'000;
  fleet.Run(300);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
}

TEST(Storms, AStuckPortOutranksTheCongestionThatItCauses) {
  WatchedFleet fleet;
  const std::vector<Node*> job = fleet.AddJob("train", 4);
  fleet.Run(1500, [&](double t) {
    const double on = t > 900;
    job[3]->Load(1 - on);
    job[3]->rates["ethtool/tx_prio3_pause_duration"] = on * 990'000;
    job[1]->rates["ethtool/rx_prio3_pause_duration"] = on * 500'000;
    job[1]->rates["port/local_ack_timeout_err"] = on * 50;
    job[2]->rates[kSent] = on * 200'000;
  });
  EXPECT_EQ(fleet.Only().kind(), "pfc_storm");
  EXPECT_EQ(fleet.Only().findings(0).host(), "train3");
  EXPECT_THAT(fleet.Only().summary(), HasSubstr("1 cnp_storm finding"));
  EXPECT_THAT(fleet.Only().summary(),
              HasSubstr("1 transport_distress finding"));
  EXPECT_THAT(fleet.Only().summary(), HasSubstr("1 straggler finding"));
}

TEST(Storms, PausesThatShowFirstWaitForTheIncastBehindThem) {
  WatchedFleet fleet;
  const std::vector<Node*> job = fleet.AddJob("train", 3);
  fleet.Run(1000, [&](double t) {
    job[0]->rates["ethtool/tx_prio3_pause_duration"] = t > 900 ? 300'000 : 0;
    Incast(job, t > 910 ? 300'000 : 0);
  });
  EXPECT_EQ(fleet.Only().kind(), "cnp_storm");
  EXPECT_EQ(SecondsOf(fleet.Only().open_time()), 940);
}

struct Fault {
  std::string driver;
  std::map<std::string, double> rates;
  std::string kind;
  std::string words;
};

TEST(Detectors, EachFindsItsFaultAndClears) {
  const Fault faults[] = {
      {"mlx5",
       {{"port/rp_cnp_ignored", 900}},
       "congestion_control_broken",
       "ignores up to 900 CNPs"},
      {"mlx5",
       {{"port/np_ecn_marked_roce_packets", 5000}, {kSent, 0}},
       "congestion_control_broken",
       "5,000 ECN marks a second and sends no CNP"},
      {"mlx5",
       {{"counters/port_xmit_wait", 8e6}},
       "credit_stall",
       "8,000,000 ticks"},
      {"mlx5",
       {{"port/roce_adp_retrans", 25'000}},
       "transport_distress",
       "retransmissions for up to 1% of its packets"},
      {"mlx5",
       {{"port/req_transport_retries_exceeded", 0.5}},
       "transport_distress",
       "QPs out of retries"},
      {"efa",
       {{"port/retrans_pkts", 125'000}},
       "efa_distress",
       "up to 5% of its packets"},
      {"efa",
       {{"port/impaired_remote_conn_events", 1}},
       "efa_distress",
       "impaired paths"},
      {"efa",
       {{"device/cmds_err", 1}, {"device/create_qp_err", 0}},
       "device_errors",
       "60 failed commands a minute"},
      {"mlx5",
       {{"counters/symbol_error", 20}},
       "physical_errors",
       "20 symbol_errors a second"},
      {"mlx5",
       {{"cq_polls/schedules@x", 1000}, {"cq_polls/reschedules@x", 3000}},
       "cq_overload",
       "75% of its passes"}};
  for (const Fault& fault : faults) {
    SCOPED_TRACE(fault.words);
    WatchedFleet fleet;
    Node& node = fleet.Add("a", "train", fault.driver);
    fleet.Run(1800, [&](double t) {
      for (const auto& [name, rate] : fault.rates) {
        node.rates[name] = t > 600 && t <= 900 ? rate : 0;
      }
    });
    EXPECT_EQ(fleet.Only().kind(), fault.kind);
    EXPECT_THAT(fleet.Only().summary(), HasSubstr(fault.words));
    EXPECT_EQ(SecondsOf(fleet.Only().onset_time()), 600);
    EXPECT_EQ(SecondsOf(fleet.Only().end_time()), 900);
  }
}

TEST(Detectors, ThePeerThatEveryoneFailsToReachIsNamed) {
  WatchedFleet fleet;
  const std::vector<Node*> job = fleet.AddJob("train", 3);
  fleet.Add("server", "store")
      .host.device()
      .mutable_ports(0)
      ->add_addresses("10.0.0.9");
  job[0]->rates["cm_peers/timeouts@10.0.0.9"] = 0.5;
  job[1]->rates["cm_peers/timeouts@10.0.0.9"] = 0.5;
  job[2]->rates["cm_peers/timeouts@10.0.0.7"] = 0.5;
  fleet.Run(600);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
  job[2]->rates["cm_peers/rejects@10.0.0.9"] = 0.5;
  fleet.Run(300);
  EXPECT_EQ(fleet.Only().scope(), "peer/10.0.0.9");
  EXPECT_THAT(fleet.Only().summary(),
              HasSubstr("server cannot be connected to at 10.0.0.9. In all: 1 "
                        "unreachable peer and 3 callers"));
}

TEST(Detectors, OnlyASourceThatUsedToWorkIsBlind) {
  WatchedFleet fleet;
  const auto source = [](const std::string& name) {
    return ParseProto<v1::SourceStatus>(
        "state: SOURCE_STATE_UNAVAILABLE problems { cause: 'denied' } source: "
        "'" +
        name + "'");
  };
  const std::vector<Node*> nodes = {&fleet.Add("a", "x"), &fleet.Add("b", "y")};
  for (Node* node : nodes) *node->host.schema().add_sources() = source("ah");
  fleet.Run(900);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
  for (Node* node : nodes) {
    *node->host.schema().add_sources() = source("resources");
    fleet.Run(400);
  }
  EXPECT_EQ(fleet.Only().scope(), "source/resources");
  EXPECT_THAT(fleet.Only().hosts(), ElementsAre("a", "b"));
}

TEST(Detectors, ABootingHostHasGrace) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a");
  fleet.Run(100);
  node.host.Reboot(fleet.now());
  node.values["status/state"] = 1;
  fleet.Run(370);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
  fleet.Run(20);
  EXPECT_THAT(fleet.Only().summary(),
              HasSubstr("Shortly before, the host rebooted."));
}

TEST(Detectors, ARollOutGoneWrongBecomesOneIncident) {
  WatchedFleet fleet;
  const std::vector<Node*> nodes = fleet.AddJob("train", 30);
  fleet.Run(100);
  for (Node* node : nodes) {
    node->values["status/rate"] = 100 * kGigabit;
    fleet.Run(40);
  }
  fleet.Run(100);
  ASSERT_EQ(fleet.incidents().size(), 6);
  EXPECT_EQ(fleet.incidents()[5].scope(), "fleet");
  EXPECT_EQ(fleet.incidents()[5].hosts_size(), 25);
}

class Silence : public testing::Test {
 protected:
  Silence() {
    for (const char* job : {"a", "b", "c"}) {
      for (Node* node : jobs_.emplace_back(fleet_.AddJob(job, 3))) {
        node->Label("rack", *job == 'c' ? "r2" : "r1");
      }
    }
    fleet_.Run(120);
  }

  WatchedFleet fleet_;
  std::vector<std::vector<Node*>> jobs_;
};

TEST_F(Silence, TerminatedInstancesAreNoFault) {
  for (Node* node : jobs_[2]) node->silent = true;
  fleet_.Run(120);
  jobs_[0][0]->farewell = v1::FAREWELL_HOST_DEPARTING;
  jobs_[1][0]->silent = true;
  fleet_.Run(120);
  fleet_.Add("replacement", "b");
  fleet_.Run(1800);
  EXPECT_THAT(fleet_.Seen(), IsEmpty());
}

TEST_F(Silence, AHostThatItsJobGoesOnWithoutIsOne) {
  jobs_[0][1]->silent = true;
  fleet_.Run(620);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("agent_silent open warning"));
  jobs_[0][1]->silent = false;
  fleet_.Run(10);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("agent_silent cleared warning"));
}

TEST_F(Silence, AWholeRackIsOnePage) {
  for (const auto& job : {jobs_[0], jobs_[1]}) {
    for (Node* node : job) node->silent = true;
  }
  fleet_.Run(1200);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("agent_silent open critical"));
  EXPECT_EQ(fleet_.Only().scope(), "rack/r1");
  EXPECT_EQ(fleet_.Only().hosts_size(), 6);
}

TEST(Lateness, AFaultLongOverOpensNothingInWhicheverOrderItComes) {
  for (const bool live_first : {true, false}) {
    WatchedFleet fleet;
    Node& node = fleet.Add("a", "");
    node.rates[kSent] = 0;
    fleet.Run(600);
    node.silent = true;
    std::vector<TestTick> backlog;
    fleet.Run(400, [&](double t) {
      node.rates[kSent] = t > 100 && t <= 330 ? 500'000 : 0;
      backlog.push_back(node.Tick(fleet.now()));
      node.silent = true;
    });
    if (live_first) fleet.Deliver(backlog.back());
    for (const TestTick& tick : backlog) fleet.Deliver(tick);
    node.silent = false;
    fleet.Run(300);
    EXPECT_THAT(fleet.Seen(), IsEmpty());
  }
}

TEST(Lateness, AnOutageOfTheAgentDoesNotEndAFault) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a", "");
  fleet.Run(1500, [&](double t) {
    node.rates[kSent] = t > 600 ? 100'000 : 0;
    node.silent = t > 900 && t < 1100;
  });
  EXPECT_THAT(fleet.Seen(), ElementsAre("cnp_storm open warning"));
}

TEST(Lateness, AnEventBetweenTwoSlowEvaluationsIsNotLost) {
  WatchedFleet fleet("evaluation: {interval: 1m}");
  Node& node = fleet.Add("a");
  fleet.Run(300,
            [&](double t) { node.values["events/device_fatal"] = t > 120; });
  EXPECT_THAT(fleet.Seen(), ElementsAre("device_errors open critical"));
}

TEST(Rule, ALowerSeverityForOneKindMutesNoOther) {
  WatchedFleet fleet("detectors: {port_slow: {severity: info}}");
  Node& node = fleet.Add("a");
  fleet.Run(60);
  node.values["status/rate"] = 100 * kGigabit;
  fleet.Run(90);
  EXPECT_THAT(fleet.Seen(), ElementsAre("port_slow open info"));
  node.values["status/state"] = 1;
  fleet.Run(100);
  EXPECT_THAT(fleet.Seen(), ElementsAre("port_slow open critical"));
}

TEST(Detectors, ALeakOutlastsAFailedCensusButNotACountThatIsGone) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a");
  (*node.host.device().mutable_limits())["mr"] = 500;
  const TestOwner owner = node.owners[0];
  fleet.Run(3000, [&](double t) {
    node.owners = {owner};
    node.objects()["mr"] = static_cast<uint64_t>(t / 10);
    if (t > 2500 && t < 2700) node.owners.clear();
  });
  EXPECT_THAT(fleet.Seen(), ElementsAre("leak open critical"));
  node.objects().erase("mr");
  fleet.Run(1900);
  EXPECT_THAT(fleet.Seen(), ElementsAre("leak cleared critical"));
  EXPECT_THAT(fleet.Only().summary(), HasSubstr("has 300 MRs"));
}

TEST(Lateness, AHostWithAWrongClockIsStillJudgedInTrueTime) {
  for (const double error : {-7200, -45, 300}) {
    for (const bool from_the_start : {true, false}) {
      SCOPED_TRACE(testing::Message() << error << " " << from_the_start);
      WatchedFleet fleet;
      Node& node = fleet.Add("a");
      node.silent = true;
      fleet.Run(1200, [&](double t) {
        node.rates[kSent] = t > 1000 ? 200'000 : 0;
        TestTick tick = node.Tick(t);
        if (from_the_start || t > 200) tick.batch.set_unix_ms(MsAt(t + error));
        fleet.Deliver(tick);
        node.silent = true;
      });
      ASSERT_THAT(fleet.Seen(), ElementsAre("clock_skew open info",
                                            "cnp_storm open warning"));
      EXPECT_EQ(SecondsOf(fleet.incidents()[1].onset_time()), 1000);
    }
  }
}

TEST(Rule, HoldsAnySignalOrCounterAgainstAThreshold) {
  WatchedFleet fleet(R"(
detectors: {leak: {enabled: no}}
rules:
- {name: slow_app, signal: rnr_sent, above: "1_000", hold: 30s, severity: critical,
   match: {labels: {pool: [gpu]}}, advice: Call them.}
- {name: new_one, counter: port/shiny, function: gauge, below: 5}
- {name: many_qps, signal: qp, above: 100, match: {tenants: b-team}}
)");
  Node& a = fleet.Add("a", "a");
  Node& b = fleet.Add("b", "b");
  a.Label("pool", "gpu");
  for (Node* node : {&a, &b}) {
    node->rates["port/out_of_buffer"] = 1500;
    node->objects()["qp"] = 101;
  }
  fleet.Run(40);
  EXPECT_EQ(
      fleet.Only().summary(),
      "Rule slow_app: a dev0 port 1 has rnr_sent at 1,500 events/s, above "
      "1000. It affects a-team.");
  EXPECT_EQ(fleet.Only().advice(), "Call them.");
  fleet.Run(30);
  b.values["port/shiny"] = 4;
  fleet.Run(70);
  EXPECT_THAT(fleet.Seen(),
              ElementsAre("slow_app open critical", "many_qps open warning",
                          "new_one open warning"));
  EXPECT_THAT(fleet.incidents()[1].hosts(), ElementsAre("b"));
  EXPECT_THAT(fleet.rules().kinds(), Contains("slow_app"));
}

}  // namespace
}  // namespace rdmascope
