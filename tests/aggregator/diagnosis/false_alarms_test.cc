// Healthy fleets that look faulty, and faults that look like two or like none.

#include <cmath>
#include <numbers>
#include <random>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/aggregator/diagnosis/watched_fleet.h"

namespace rdmascope {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// With so short a past, the first upswing is higher than all before it.
TEST(FalseAlarms, TidesUnderChurnAreNoLeakButALeakUnderThemIs) {
  for (const double leaked_per_second : {0, 2}) {
    WatchedFleet fleet;
    const std::vector<Node*> nodes = fleet.AddJob("storage", 60);
    for (Node* node : nodes)
      (*node->host.device().mutable_limits())["mr"] = 16'384;
    std::mt19937 random(1);
    fleet.Run(leaked_per_second > 0 ? 4000 : 2600, [&](double t) {
      if (std::fmod(t, 30) > 10) return;
      const double tide =
          (1 + std::cos(2 * std::numbers::pi * (t + 300) / 2400)) / 2;
      for (Node* node : nodes) {
        node->objects()["mr"] =
            random() % 2000 +
            static_cast<uint64_t>(2000 * tide + leaked_per_second * t);
      }
    });
    EXPECT_EQ(fleet.incidents().size(), leaked_per_second > 0);
  }
}

TEST(FalseAlarms, ASlowLeakThatPausesIsStillOneIncident) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a");
  (*node.host.device().mutable_limits())["mr"] = 20'000;
  const auto leak = [&](double) { node.objects()["mr"] += 2; };
  fleet.Run(6 * 3600, leak);
  EXPECT_THAT(fleet.Seen(), ElementsAre("leak open warning"));
  fleet.Run(5400);
  EXPECT_THAT(fleet.Seen(), ElementsAre("leak open warning"));
  fleet.Run(4 * 3600);
  EXPECT_THAT(fleet.Seen(), ElementsAre("leak cleared warning"));
}

TEST(FalseAlarms, ChurnNeitherEndsASlowLeakNorSetsItsPace) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a");
  (*node.host.device().mutable_limits())["mr"] = 16'384;
  std::mt19937 random(2);
  std::vector<double> paces;
  fleet.Run(15 * 3600, [&](double t) {
    if (std::fmod(t, 30) <= 10)
      node.objects()["mr"] = random() % 100 + static_cast<uint64_t>(t / 5);
    if (!fleet.incidents().empty())
      paces.push_back(fleet.Only().findings(0).evidence(1).value());
  });
  EXPECT_THAT(fleet.Seen(), ElementsAre("leak open warning"));
  EXPECT_THAT(paces, testing::Each(testing::DoubleNear(720, 150)));
}

TEST(FalseAlarms, ALullInTrafficMakesSteadyLossesNoWorse) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a");
  node.rates["port/packet_seq_err"] = 20;
  fleet.Run(1200);
  node.Load(0.01);
  fleet.Run(180);
  node.Load(1);
  fleet.Run(600);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
  node.Load(0.01);
  fleet.Run(1800);
  EXPECT_THAT(fleet.Seen(), ElementsAre("transport_distress open warning"));
}

TEST(FalseAlarms, HostsThatEndAsTheirJobDoesAreNoOutage) {
  WatchedFleet fleet;
  const std::vector<Node*> nodes = fleet.AddJob("train", 12);
  Node& bystander = fleet.Add("bystander", "other");
  bystander.Label("zone", "z1");
  for (Node* node : nodes) node->Label("zone", "z1");
  fleet.Add("elsewhere", "third").Label("zone", "z2");
  fleet.Run(600);
  // Some are heard once more, with only a small neighbour left on them.
  for (size_t i = 0; i < nodes.size(); ++i) {
    nodes[i]->owners = {{"batch", {{"qp", 1}}, 7, "eval"}};
    nodes[i]->silent = i % 2 == 0;
  }
  fleet.Run(10);
  for (Node* node : nodes) node->silent = true;
  bystander.silent = true;
  fleet.Run(1800);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
}

TEST(FalseAlarms, ASmallJobIsNotCreditedWithALargeOnesTraffic) {
  WatchedFleet fleet;
  const TestOwner small = {"batch", {{"qp", 1}}, 7, "eval"};
  Node& lone = fleet.Add("lone");
  lone.owners = {small};
  lone.Load(0.0001);
  const std::vector<Node*> nodes = fleet.AddJob("train", 4);
  for (Node* node : nodes) {
    node->owners.push_back(small);
    node->Load(2);
  }
  fleet.Run(900);
  for (Node* node : nodes) {
    node->owners = {small};
    node->Load(0.0001);
  }
  fleet.Run(900);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
}

TEST(FalseAlarms, ABurstThatStraddlesThreeReadingsIsNoStorm) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a");
  for (const double cnps : {0, 82'000, 100'000, 80'000, 0}) {
    node.rates["port/np_cnp_sent"] = cnps;
    fleet.Run(cnps == 0 ? 900 : 10);
  }
  EXPECT_THAT(fleet.Seen(), IsEmpty());
}

TEST(FalseAlarms, AJobIsLearntAfreshIfItsHostWasAwayAsItBegan) {
  WatchedFleet fleet;
  Node& node = fleet.Add("a");
  node.rates["port/np_cnp_sent"] = 15'000;
  fleet.Run(60);
  node.silent = true;
  fleet.Run(270);
  node.silent = false;
  node.rates["port/np_cnp_sent"] = 90'000;
  fleet.Run(1800);
  EXPECT_THAT(fleet.Seen(), IsEmpty());
}

TEST(FalseAlarms, TheHostOfADeadDeviceIsNoStragglerOfItsOwn) {
  WatchedFleet fleet;
  const std::vector<Node*> nodes = fleet.AddJob("train", 6);
  nodes[0]->values["events/device_fatal"] = 0;
  fleet.Run(900);
  nodes[0]->values["events/device_fatal"] = 1;
  for (Node* node : nodes) node->Load(node == nodes[0] ? 0 : 0.005);
  fleet.Run(1800);
  EXPECT_THAT(fleet.Seen(), ElementsAre("device_errors open critical"));
  EXPECT_EQ(fleet.Only().findings_size(), 2);
}

TEST(Misses, AStragglerShowsThroughSlowCollectives) {
  WatchedFleet fleet;
  const std::vector<Node*> nodes = fleet.AddJob("train", 6);
  fleet.Run(1400, [&](double t) {
    const double load = std::fmod(t, 120) < 40 ? 1 : 0.01;
    for (Node* node : nodes)
      node->Load(node == nodes[0] && t > 800 ? load / 4 : load);
  });
  EXPECT_THAT(fleet.Seen(), ElementsAre("straggler open warning"));
}

TEST(Misses, AStormDoesNotWaitForAStrayErrorInItsJob) {
  WatchedFleet fleet;
  const std::vector<Node*> nodes = fleet.AddJob("train", 3);
  fleet.Run(1000, [&](double t) {
    nodes[0]->rates["port/np_cnp_sent"] = t > 900 ? 300'000 : 0;
    nodes[1]->rates["counters/symbol_error"] = t == 910 ? 1 : 0;
    nodes[2]->rates["counters/symbol_error"] = t == 930 ? 1 : 0;
  });
  EXPECT_EQ(SecondsOf(fleet.Only().open_time()), 930);
}

TEST(Misses, SparseFatalErrorsCountOnceTheyKeepComing) {
  for (const double every : {50, 200}) {
    WatchedFleet fleet;
    Node& node = fleet.Add("a", "train", "mana");
    fleet.Run(1800, [&](double t) {
      node.rates["port/total_fatal_error"] =
          t > 600 && std::fmod(t, every) == 0 ? 0.1 : 0;
    });
    EXPECT_EQ(fleet.incidents().size(), every == 50);
  }
}

}  // namespace
}  // namespace rdmascope
