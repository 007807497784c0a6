// The parts of the sources "cq" and "cm" that need no kernel.

#include <algorithm>
#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "agent/sources/bpf/cm/cm_names.h"
#include "agent/sources/bpf/cq/cpu_budget.h"
#include "agent/sources/bpf/cq/poll_sets.h"
#include "agent/sources/bpf/summary/top_sets.h"
#include "gmock/gmock.h"

namespace rdmascope {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr double kShare = 0.01;

// Probes that obey a budget, and are checked when it asks.
class Probes {
 public:
  struct Record {
    double cores = 0;    // Used, on average.
    double watched = 0;  // As a share of the time.
    absl::Duration longest_rest;
  };

  // Under traffic that costs `load` cores to watch.
  Record Run(double load, absl::Duration time) {
    const absl::Duration start = now_;
    absl::Duration watched;
    absl::Duration rest;
    Record record;
    while (now_ < start + time) {
      if (budget_.may_watch() && !watching_) budget_.BeginWatch(now_);
      watching_ = budget_.may_watch();
      const absl::Duration step = budget_.NextCheck() - now_;
      now_ += step;
      if (watching_) watched += step;
      rest = watching_ ? absl::ZeroDuration() : rest + step;
      record.longest_rest = std::max(record.longest_rest, rest);
      budget_.Charge(step * (watching_ ? load : 0), now_);
    }
    record.watched = absl::FDivDuration(watched, now_ - start);
    record.cores = record.watched * load;
    return record;
  }

 private:
  absl::Duration now_ = absl::Hours(5);
  CpuBudget budget_{kShare};
  bool watching_ = false;
};

TEST(CpuBudget, NeverRestsWithinTheBudgetOrForAShortBurst) {
  Probes probes;
  EXPECT_EQ(probes.Run(kShare * 0.99, absl::Hours(1)).watched, 1);
  EXPECT_EQ(probes.Run(kShare * 5, absl::Seconds(2)).watched, 1);
}

TEST(CpuBudget, SpendsTheBudgetAndNoMoreWhateverTheLoad) {
  for (const double load : {0.011, 0.02, 0.3, 1.0, 8.0}) {
    Probes probes;
    probes.Run(load, absl::Minutes(2));
    const Probes::Record record = probes.Run(load, absl::Hours(2));
    EXPECT_NEAR(record.cores, kShare, kShare / 100) << load;
    // A busy host is still seen often.
    EXPECT_LT(record.longest_rest, absl::Seconds(20)) << load;
  }
}

TEST(CpuBudget, DoesNotSaveUpWhileIdle) {
  Probes probes;
  probes.Run(0, absl::Hours(1));
  EXPECT_LT(probes.Run(0.1, absl::Seconds(10)).watched, 0.12);
}

TEST(CpuBudget, RestsLongerAfterOverspendingAndThenWatchesAgain) {
  const auto rest_after = [](double load) {
    Probes probes;
    probes.Run(0, absl::Seconds(1));
    probes.Run(load, absl::Milliseconds(250));
    const absl::Duration rest = probes.Run(0, absl::Minutes(2)).longest_rest;
    EXPECT_EQ(probes.Run(0, absl::Minutes(1)).watched, 1);
    return absl::ToDoubleSeconds(rest);
  };
  EXPECT_NEAR(rest_after(1), 25, 0.3);
  EXPECT_NEAR(rest_after(100), 60, 0.3);
}

// Each set of a scope as "job/instance start-time: first value", in seconds.
std::vector<std::string> SetsOf(const HostFindings& findings,
                                const std::string& scope) {
  std::vector<std::string> sets;
  for (const auto& [device, reading] : findings.readings) {
    if (reading.scope != scope) continue;
    sets.push_back(absl::StrCat(reading.job, "/", reading.instance, " ",
                                absl::ToDoubleSeconds(reading.start), "-",
                                absl::ToDoubleSeconds(reading.monotonic_time),
                                ": ", reading.values[0]));
  }
  return sets;
}

TEST(TopSets, ListsTheHeaviestOfEachDeviceAndChangesReluctantly) {
  TopSets top("top", {"events"}, absl::Seconds(1), 1);
  const auto add = [&](uint32_t device, const char* name, uint64_t events) {
    top.Add({.device = device, .instance = name}, std::array{events}, events);
  };
  const auto report = [&](int seconds) {
    HostFindings findings;
    top.Report(absl::Seconds(seconds), findings);
    return SetsOf(findings, "top");
  };
  add(0, "a", 100);
  add(0, "b", 90);
  add(1, "c", 1);
  EXPECT_THAT(report(2), ElementsAre("/a 1-2: 100", "/c 1-2: 1"));
  add(0, "a", 1);
  add(0, "b", 50);
  top.Finish({.device = 1, .instance = "c"});
  EXPECT_THAT(report(3), ElementsAre("/a 1-3: 101", "/c 1-3: 1"));
  // The newcomer's set has only what came after its start.
  add(0, "b", 70);
  EXPECT_THAT(report(4), ElementsAre("/b 3-4: 70"));
  report(1000);
  EXPECT_THAT(report(1001), IsEmpty());
}

TEST(PollSets, GivesEachWatchItsOwnSetsAndNothingBetweenWatches) {
  PollSets sets;
  HostFindings findings;
  const auto report = [&](int start, int time, bool ended, uint64_t schedules) {
    findings = {};
    const cq_activity activity = {.counts = {.schedules = schedules},
                                  .module = "m"};
    return sets.Report(PollWatcher::Watch{absl::Seconds(start),
                                          absl::Seconds(time),
                                          ended,
                                          {{{0, 7}, activity}}},
                       {}, findings);
  };
  EXPECT_TRUE(report(1, 10, false, 5));
  EXPECT_FALSE(report(1, 12, true, 8));
  EXPECT_THAT(SetsOf(findings, "cq_polls"), ElementsAre("m/ 1-12: 8"));

  findings = {};
  EXPECT_FALSE(sets.Report(std::nullopt, {}, findings));
  EXPECT_THAT(findings.readings, IsEmpty());

  EXPECT_FALSE(report(35, 40, false, 2));
  EXPECT_THAT(SetsOf(findings, "cq_polls"), ElementsAre("m/ 35-40: 2"));
  EXPECT_TRUE(report(35, 50, false, 3));
}

TEST(CmNames, AreTheKernelsOrElseDigits) {
  EXPECT_EQ(RejectReasonName(28), "CONSUMER_DEFINED");
  EXPECT_EQ(RejectReasonName(35), "VENDOR_OPTION_NOT_SUPPORTED");
  EXPECT_EQ(RejectReasonName(-ECONNREFUSED), "ECONNREFUSED");
  for (const int unknown : {0, 34, 36, -4000}) {
    EXPECT_EQ(RejectReasonName(unknown), absl::StrCat(unknown));
  }
  EXPECT_EQ(CompletionStatusName(12), "RETRY_EXC_ERR");
  EXPECT_EQ(CompletionStatusName(22), "22");
}

}  // namespace
}  // namespace rdmascope
