// Conditions that have misled other RDMA monitors.

#include "gmock/gmock.h"
#include "tests/aggregator/diagnosis/watched_fleet.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Verdicts : public testing::Test {
 protected:
  Node& AddEfa(uint64_t max_ah) {
    Node& node = fleet_.Add("efa", "train", "efa");
    (*node.host.device().mutable_limits())["ah"] = max_ah;
    node.rates["device/create_ah_err"] = 0;
    return node;
  }

  WatchedFleet fleet_;
};

TEST_F(Verdicts, Case15AnUnusedPortIsNoFaultUnlessItWasUpOrItsPeersAre) {
  const std::vector<Node*> nodes = fleet_.AddJob("train", 6);
  for (Node* node : nodes) {
    node->host.device().add_ports()->set_number(2);
    node->more_sets = {{{{"state", 1}, {"phys_state", 3}}, "status", 2}};
  }
  fleet_.Run(900);
  EXPECT_THAT(fleet_.Seen(), IsEmpty());

  for (size_t i = 1; i < nodes.size(); ++i)
    nodes[i]->more_sets[0].counters["state"] = 4;
  fleet_.Run(300);
  EXPECT_EQ(fleet_.Only().findings(0).summary(),
            "train0 dev0 port 2 is down, and is up on hosts like this one.");

  nodes[3]->more_sets[0].counters["state"] = 1;
  fleet_.Run(120);
  EXPECT_THAT(fleet_.Seen(),
              ElementsAre("port_down open warning", "port_down open critical"));
}

TEST_F(Verdicts, Case16AFlappingLinkAlertsEachTimeAndOneFailedListingNever) {
  Node& node = fleet_.Add("a");
  node.values["counters/link_downed"] = 0;
  for (int round = 0; round < 2; ++round) {
    for (int flap = 0; flap < 3; ++flap) {
      fleet_.Run(60);
      ++node.values["counters/link_downed"];
    }
    fleet_.Run(1000);
  }
  const v1::Device device = node.host.device();
  node.host.schema().clear_devices();
  fleet_.Run(20);
  *node.host.schema().add_devices() = device;
  fleet_.Run(300);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("port_flapping cleared warning",
                                         "port_flapping cleared warning"));

  node.host.schema().clear_devices();
  fleet_.Run(90);
  EXPECT_EQ(fleet_.incidents().at(2).findings(0).summary(),
            "a has 0 of 1 RDMA devices: it has lost dev0.");
}

TEST_F(Verdicts, Case17AnAlertDoesNotOutliveARenamedDeviceAndATypoIsRefused) {
  Node& node = fleet_.Add("a");
  fleet_.Run(60);
  node.values["status/state"] = 1;
  fleet_.Run(200);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("port_down open critical"));
  node.host.Reboot(fleet_.now());
  node.host.device().set_name("ibp5s0");
  node.host.device().set_id("pci9");
  node.values["status/state"] = 4;
  fleet_.Run(900);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("port_down cleared critical"));

  EXPECT_THAT(
      Rules::Parse(
          Must(Setting::Parse("detectors:\n  port_dwon: {hold: 1m}", "f")))
          .status(),
      IsError(absl::StatusCode::kInvalidArgument,
              R"(f:2: unknown key "port_dwon" (did you mean "port_down"?))"));
}

TEST_F(Verdicts, Case17OneUnreadableDeviceHidesNoOther) {
  Node& node = fleet_.Add("a");
  *node.host.schema().add_devices() =
      ParseProto<v1::Device>("id: 'pci1' name: 'dev1' driver: 'mlx5'");
  *node.host.schema().add_sources() = ParseProto<v1::SourceStatus>(
      "source: 'sysfs' state: SOURCE_STATE_DEGRADED "
      "problems { device: 'dev1' cause: 'cannot list ports/' }");
  fleet_.Run(60);
  node.values["status/state"] = 1;
  fleet_.Run(120);
  EXPECT_EQ(fleet_.Only().findings(0).summary(), "a dev0 port 1 is down.");
}

TEST_F(Verdicts, Case18FlappingClearsAfterAQuietTimeFromTheLastFlap) {
  Node& node = fleet_.Add("a");
  fleet_.Run(60);
  fleet_.Run(300, [&](double t) {
    node.values["status/state"] = static_cast<int>(t) % 60 == 10 ? 1 : 4;
  });
  const double last_flap = 60 + 250;
  fleet_.Run(last_flap + 890 - fleet_.now());
  EXPECT_THAT(fleet_.Seen(), ElementsAre("port_flapping open warning"));
  fleet_.Run(10);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("port_flapping cleared warning"));
  EXPECT_EQ(SecondsOf(fleet_.Only().end_time()), last_flap);
  EXPECT_THAT(fleet_.Only().summary(),
              HasSubstr("went down 5 times in 4 minutes"));
}

TEST_F(Verdicts, Case19EfaIsJudgedByItsDeviceCounters) {
  Node& node = fleet_.Add("a", "train", "efa");
  node.values["device/no_completion_cmds"] = 7;
  fleet_.Run(300);
  EXPECT_THAT(fleet_.Seen(), IsEmpty());
  ++node.values["device/no_completion_cmds"];
  fleet_.Run(10);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("device_errors open critical"));
}

TEST_F(Verdicts, Case20ASlowLinkIsHeldAgainstPeersItsPastAndItsJob) {
  const std::vector<Node*> nodes = fleet_.AddJob("train", 6);
  nodes[0]->values["status/rate"] = 100 * kGigabit;
  fleet_.Run(600);
  EXPECT_EQ(fleet_.Only().findings(0).summary(),
            "train0 dev0 port 1 runs at 100 Gb/s, and its like at 200 Gb/s.");

  nodes[1]->values["status/rate"] = 50 * kGigabit;
  fleet_.Run(600);
  EXPECT_EQ(fleet_.incidents().at(1).findings(0).summary(),
            "train1 dev0 port 1 runs at 50 Gb/s, down from 200 Gb/s.");

  nodes[2]->Load(0.13);
  fleet_.Run(600);
  EXPECT_EQ(fleet_.incidents().at(2).kind(), "straggler");
  EXPECT_THAT(fleet_.incidents().at(2).hosts(), ElementsAre("train2"));
}

TEST_F(Verdicts, Case21APlateauWithErrorsIsExhaustion) {
  Node& node = AddEfa(1000);
  node.objects() = {{"qp", 1}, {"ah_exact", 30}, {"ah_slots", 30}};
  node.owners.push_back(
      {"hog", {{"qp", 1}, {"ah_exact", 5000}, {"ah_slots", 970}}, 7, "cache"});
  node.rates["ah_errors/failures@ENOMEM"] = node.rates["device/create_ah_err"] =
      2;
  fleet_.Run(120);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("exhaustion open critical"));
  EXPECT_THAT(fleet_.Only().source_tenants(), ElementsAre("hog"));
  EXPECT_THAT(
      fleet_.Only().summary(),
      HasSubstr(
          "has 1,000 of 1,000 AH slots in use, 970 of them by hog/cache"));
  EXPECT_THAT(
      fleet_.Only().DebugString(),
      HasSubstr(
          "refuses up to 120 AHs a minute to train-team/train, with ENOMEM"));
}

TEST_F(Verdicts, Case21ErrorsShowExhaustionWithoutTracingToo) {
  Node& node = AddEfa(1000);
  node.objects()["ah_estimated"] = 1400;
  fleet_.Run(600);
  EXPECT_THAT(fleet_.Seen(), IsEmpty());
  node.rates["device/create_ah_err"] = 1;
  fleet_.Run(120);
  // Their cause is not known, so it is no page.
  EXPECT_THAT(fleet_.Seen(), ElementsAre("exhaustion open warning"));
}

TEST_F(Verdicts, Case22AhsAlsoFailWithNothingExhausted) {
  Node& node = AddEfa(1000);
  node.objects() = {{"qp", 1}, {"ah_exact", 30}, {"ah_slots", 30}};
  node.rates["ah_errors/failures@EINVAL"] = node.rates["device/create_ah_err"] =
      node.rates["device/cmds_err"] = 5;
  fleet_.Run(1800);
  EXPECT_THAT(fleet_.Seen(), IsEmpty());
}

TEST_F(Verdicts, Case22FailuresThatBeganWithRoomLeftAreNoExhaustionLater) {
  Node& node = AddEfa(1000);
  node.rates["device/create_ah_err"] = 2;
  fleet_.Run(900, [&](double t) {
    node.objects()["ah_estimated"] = t < 100 ? 300 : 3000;
    if (t == 300) node.owners.push_back({"batch", {{"qp", 99}}, 7, "eval"});
  });
  EXPECT_THAT(fleet_.Seen(), IsEmpty());
}

TEST_F(Verdicts, Case23NeitherACacheNorChurnIsALeak) {
  Node& cache = fleet_.Add("cache");
  Node& churn = fleet_.Add("churn");
  for (Node* node : {&cache, &churn}) {
    (*node->host.device().mutable_limits())["ah"] = 32'767;
  }
  fleet_.Run(3 * 3600, [&](double t) {
    const auto seconds = static_cast<uint64_t>(t);
    cache.objects()["ah_exact"] = std::min<uint64_t>(15'000, 25 * seconds);
    churn.objects()["ah_exact"] = seconds * seconds % 997;
  });
  EXPECT_THAT(fleet_.Seen(), IsEmpty());
}

TEST_F(Verdicts, Case24AQpLeakNamesTheOwnerSlopeAndTimeLeft) {
  const std::vector<Node*> nodes = fleet_.AddJob("infer", 4);
  fleet_.Run(2400, [&](double t) {
    for (Node* node : nodes) {
      (*node->host.device().mutable_limits())["qp"] = 32'000;
      node->objects()["qp"] = 20'000 + static_cast<uint64_t>(t);
    }
  });
  const v1::Incident& leak = fleet_.Only();
  EXPECT_EQ(leak.scope(), "tenant/infer-team/qp");
  EXPECT_THAT(leak.source_tenants(), ElementsAre("infer-team"));
  EXPECT_EQ(leak.hosts_size(), 4);
  EXPECT_THAT(
      leak.summary(),
      testing::ContainsRegex(
          "QPs of infer-team/infer, growing by 3,600 an hour, the most in "
          "pid 100 .app.; it reaches its limit in about 16. minutes"));
  // A quarter of the 12,000 seconds that it had.
  EXPECT_LT(SecondsOf(leak.open_time()), 3000);
}

TEST_F(Verdicts, Case25EachTypeIsJudgedByItsOwnFloor) {
  Node& node = fleet_.Add("a");
  *node.host.device().mutable_limits() =
      ParseProto<v1::Device>(
          "limits { key: 'qp' value: 1000 } limits { key: 'mr' value: 1000 }")
          .limits();
  fleet_.Run(2400, [&](double t) {
    const auto retries = static_cast<uint64_t>(t) / 10;
    node.objects() = {{"qp", 8 + retries % 2}, {"mr", retries}};
  });
  EXPECT_EQ(fleet_.Only().scope(), "tenant/train-team/mr");
  EXPECT_EQ(fleet_.Only().findings_size(), 1);
}

TEST_F(Verdicts, Case26EveryAllocationErrorIsSurfacedWithHostAndTime) {
  Node& node = AddEfa(1000);
  node.values["device/alloc_pd_err"] = 0;
  fleet_.Run(100);
  ++node.values["device/alloc_pd_err"];
  fleet_.Run(20);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("exhaustion open info"));
  EXPECT_THAT(fleet_.Only().hosts(), ElementsAre("efa"));
  EXPECT_EQ(SecondsOf(fleet_.Only().onset_time()), 100);

  node.rates["device/alloc_pd_err"] = 1;
  fleet_.Run(70);
  EXPECT_THAT(fleet_.Seen(), ElementsAre("exhaustion open critical"));
}

TEST_F(Verdicts, Case27PausesAcrossAJobAreOneIncidentWithSendersAndVictims) {
  const std::vector<Node*> job = fleet_.AddJob("train", 8);
  Node& neighbour = fleet_.Add("neighbour", "other");
  fleet_.Run(600, [&](double t) {
    const double microseconds = t > 500 ? 400'000 : 0;
    for (Node* node : job)
      node->rates["ethtool/tx_prio3_pause_duration"] = microseconds;
    neighbour.rates["ethtool/rx_prio3_pause_duration"] = microseconds;
  });
  EXPECT_THAT(fleet_.Seen(), ElementsAre("pfc_storm open critical"));
  EXPECT_EQ(SecondsOf(fleet_.Only().onset_time()), 500);
  EXPECT_THAT(
      fleet_.Only().summary(),
      HasSubstr(
          "pauses its switch for up to 40% of the time. In all: 8 pausing "
          "ports and 1 paused port, on 9 hosts. It affects other-team and "
          "train-team."));
}

// The other half, that a port without them is said to be unobserved, is in the
// tests of Diagnose.
TEST_F(Verdicts, Case28PausesThatOnlyEthtoolCountsAreJudged) {
  Node& stuck = fleet_.Add("stuck");
  Node& busy = fleet_.Add("busy", "other");
  stuck.Load(0);
  fleet_.Run(600, [&](double t) {
    for (Node* node : {&stuck, &busy}) {
      node->rates["ethtool/tx_pause_ctrl_phy"] = t > 500 ? 2500 : 0;
    }
  });
  EXPECT_THAT(fleet_.Seen(), ElementsAre("pfc_storm open critical"));
  EXPECT_THAT(fleet_.Only().hosts(), ElementsAre("stuck"));
  EXPECT_THAT(fleet_.Only().summary(),
              HasSubstr("sends up to 2,500 pauses a second while it takes in "
                        "next to nothing"));
}

}  // namespace
}  // namespace rdmascope
