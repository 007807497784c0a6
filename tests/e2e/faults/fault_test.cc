// Real agents and aggregators through kills, losses of power and broken
// streams. $RDMASCOPE_FAULTS and $RDMASCOPE_SEED set how many, and which.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "tests/e2e/faults/rig.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

enum class Fault {
  kKillAgent,
  kAgentLosesPower,
  kKillAggregator,
  kAggregatorLosesPower,
  kCutBeforeRequest,
  kCutBeforeResponse,
  kRepeatRequest,
  kOutage,
};
constexpr int kKindsOfFault = 8;

uint64_t FromEnvironment(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

void AwaitAcknowledgement(Proxy& proxy) {
  proxy.SetDown(false);
  const uint64_t before = proxy.acknowledgements();
  ASSERT_TRUE(Eventually([&] { return proxy.acknowledgements() > before; }));
}

void Finish(RiggedAgent& agent) {
  EXPECT_EQ(agent.Finish(), 0) << agent.process().err();
  EXPECT_THAT(agent.process().err(), testing::Not(HasSubstr(" lacks ")));
  agent.NoteEnd();
}

// Two agents that each feed two aggregators. One has a spool that overflows
// within seconds.
class Faults : public testing::Test {
 protected:
  std::string AggregatorFlag() {
    return absl::StrCat("--aggregator=", aggregators_[0].proxy().address(), ",",
                        aggregators_[1].proxy().address());
  }

  void Inflict(Fault fault) {
    RiggedAgent& agent = agents_[choices_() % 2];
    RiggedAggregator& aggregator = aggregators_[choices_() % 2];
    switch (fault) {
      case Fault::kKillAgent:
      case Fault::kAgentLosesPower:
        EXPECT_TRUE(agent.process().Running()) << agent.process().err();
        agent.Kill();
        if (fault == Fault::kAgentLosesPower)
          unsynced_bytes_ += agent.state().CutPower(&damage_);
        agent.NoteEnd();
        return agent.Start();
      case Fault::kKillAggregator:
        aggregator.Kill();
        return aggregator.Start();
      case Fault::kAggregatorLosesPower:
        AwaitAcknowledgement(aggregator.proxy());
        aggregator.Kill();
        unsynced_bytes_ += aggregator.data().CutPower(&damage_);
        return aggregator.Start();
      case Fault::kCutBeforeRequest:
        return aggregator.proxy().Plan(Proxy::Mishap::kCutBefore);
      case Fault::kCutBeforeResponse:
        return aggregator.proxy().Plan(Proxy::Mishap::kCutAfter);
      case Fault::kRepeatRequest:
        return aggregator.proxy().Plan(Proxy::Mishap::kSentTwice);
      case Fault::kOutage:
        for (RiggedAggregator& each : aggregators_)
          each.proxy().SetDown(&each == &aggregator);
        return;
    }
  }

  const uint64_t seed_ = FromEnvironment("RDMASCOPE_SEED", 1);
  // Apart, so that the faults do not depend on which files there are.
  std::mt19937_64 choices_{seed_};
  std::mt19937_64 damage_{~seed_};
  uint64_t unsynced_bytes_ = 0;
  RiggedAggregator aggregators_[2] = {RiggedAggregator(), RiggedAggregator()};
  RiggedAgent agents_[2] = {
      {"roomy", 8, {AggregatorFlag()}},
      {"cramped", 150, {AggregatorFlag(), "--spool_size=64KiB"}}};
};

TEST_F(Faults, LoseNothingThatWasAcknowledgedAndDoubleNothing) {
  const uint64_t count = FromEnvironment("RDMASCOPE_FAULTS", 24);
  std::vector<Fault> faults;
  while (faults.size() < count)
    faults.push_back(static_cast<Fault>(faults.size() % kKindsOfFault));
  std::ranges::shuffle(faults, choices_);
  for (const Fault fault : faults) {
    absl::SleepFor(absl::Milliseconds(choices_() % 400));
    Inflict(fault);
    ASSERT_FALSE(HasFailure());
  }

  for (RiggedAggregator& aggregator : aggregators_)
    aggregator.proxy().SetDown(false);
  for (RiggedAgent& agent : agents_) Finish(agent);
  for (RiggedAggregator& aggregator : aggregators_) {
    aggregator.Kill();
    aggregator.data().CutPower(nullptr);
    const Verdict verdict = aggregator.Judge({&agents_[0], &agents_[1]});
    EXPECT_THAT(verdict.violations, IsEmpty());
    EXPECT_GT(verdict.stored, 0);
    std::cout << verdict.stored << " batches stored with " << verdict.values
              << " values, " << verdict.told_lost << " told as lost, "
              << verdict.never_spooled << " died with their agent\n";
  }
  std::cout << count << " faults of seed " << seed_ << " dropped "
            << unsynced_bytes_ << " unsynced bytes\n";
}

TEST(FaultTest, FailsIfTheAggregatorsSyncsDoNothing) {
  RiggedAggregator aggregator(/*ignored_syncs=*/".log");
  RiggedAgent agent("h", 8, {"--aggregator=" + aggregator.proxy().address()});
  const auto cut_power = [&] {
    aggregator.Kill();
    aggregator.data().CutPower(nullptr);
  };
  AwaitAcknowledgement(aggregator.proxy());
  cut_power();
  aggregator.Start();
  Finish(agent);
  cut_power();
  const Verdict verdict = aggregator.Judge({&agent});
  EXPECT_THAT(verdict.violations, Contains(HasSubstr("from a greeting")));
  EXPECT_THAT(verdict.violations,
              Contains("h run 1 batch 1 was acknowledged, and is missing"));
}

TEST(SpoolOfAnOutage, OutlastsALossOfPower) {
  RiggedAggregator aggregator;
  aggregator.proxy().SetDown(true);
  RiggedAgent agent("h", 8, {"--aggregator=" + aggregator.proxy().address()});
  const std::string segment =
      agent.state().path() + "/spool/0000000001.segment";
  ASSERT_TRUE(
      Eventually([&] { return agent.state().SyncedBytes(segment) > 0; }));

  Subprocess second({ProgramPath("rdmascope-agent"), "--host=h",
                     "--aggregator=" + aggregator.proxy().address(),
                     "--sources=sysfs", "--state_dir=" + agent.state().path()});
  EXPECT_EQ(second.Wait(), 1);
  EXPECT_THAT(second.err(), HasSubstr("another agent is using --state_dir"));

  agent.Kill();
  agent.state().CutPower(nullptr);
  agent.NoteEnd();
  EXPECT_GT(agent.runs().at(1).last_spooled, 0);
  aggregator.proxy().SetDown(false);
  agent.Start();
  Finish(agent);
  aggregator.Kill();
  const Verdict verdict = aggregator.Judge({&agent});
  EXPECT_THAT(verdict.violations, IsEmpty());
  EXPECT_EQ(verdict.stored,
            agent.runs().at(1).last_spooled + agent.runs().at(2).ticks);
}

}  // namespace
}  // namespace rdmascope
