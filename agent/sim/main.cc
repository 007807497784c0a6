// rdmascope-sim: a made-up fleet, with known faults, for a real aggregator.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "agent/sim/demo.h"
#include "agent/sim/fleet.h"
#include "agent/sim/scenarios/library.h"
#include "agent/sim/scoring/replay.h"
#include "agent/sim/scoring/scorecard.h"
#include "common/program.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/tls_flags.h"
#include "spdlog/spdlog.h"

ABSL_FLAG(std::string, aggregator, "127.0.0.1:7410",
          "Where to report: host:port, or several with commas between.");
ABSL_FLAG(std::string, tls_ca_key, "",
          "The key of an authority in --tls_ca, with which to issue each host "
          "a certificate.");
ABSL_FLAG(int, hosts, 24, "How many hosts to simulate.");
ABSL_FLAG(uint64_t, seed, 1, "The same seed gives the same fleet and faults.");
ABSL_FLAG(absl::Duration, interval, absl::Seconds(10),
          "How often each host reports.");
ABSL_FLAG(absl::Duration, history, absl::Hours(2),
          "How much of the past to send first, as fast as it is accepted.");
ABSL_FLAG(bool, live, false,
          "After the history, go on in real time until stopped.");
ABSL_FLAG(int, leaks, 1, "How many jobs leak address handles.");
ABSL_FLAG(int, storms, 1, "How many CNP storms there are.");
ABSL_FLAG(std::string, scenario, "",
          "A scenario to play in place of the demo fleet. With --score, names "
          "with commas between, or faults, healthy or all (the default).");
ABSL_FLAG(bool, list_scenarios, false, "List the scenarios.");
ABSL_FLAG(bool, score, false,
          "Replay scenarios through rdmascope-aggregator, and score its "
          "incidents against the ground truth.");
ABSL_FLAG(std::string, seeds, "",
          "With --score: the seeds, such as 1-30. The default is --seed.");
ABSL_FLAG(std::string, config, "", "With --score: the aggregator's --config.");
ABSL_FLAG(bool, verbose, false, "With --score: list every mistake.");

namespace rdmascope::sim {
namespace {

// How long a wait may keep a stop signal unseen.
constexpr absl::Duration kPatience = absl::Seconds(1);
// Without --live, an aggregator that is away for this long ends the run.
constexpr absl::Duration kGiveUpAfter = absl::Seconds(30);
// With --live, a scenario's first fault begins this long after the start.
constexpr Seconds kLeadIn = 30;

void Say(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

// Repeats `step` until it succeeds. Cancelled on a stop signal.
absl::Status Persist(const std::function<absl::Status()>& step) {
  absl::Time last_in_touch = absl::Now();
  bool told = false;
  while (!WaitForStopSignal(absl::ZeroDuration())) {
    absl::Status status = step();
    if (status.ok()) return status;
    if (!absl::IsUnavailable(status)) {
      last_in_touch = absl::Now();  // It is only slow.
    } else if (!absl::GetFlag(FLAGS_live) &&
               absl::Now() - last_in_touch > kGiveUpAfter) {
      return status;
    } else if (!std::exchange(told, true)) {
      Say(absl::StrCat("Waiting: ", status.message(), "\n"));
    }
  }
  return absl::CancelledError();
}

absl::Status Deliver(Fleet& fleet, absl::Time until) {
  while (fleet.next_time() <= until) {
    RETURN_IF_ERROR(Persist([&] { return fleet.Advance(until, kPatience); }));
  }
  RETURN_IF_ERROR(Persist([&] { return fleet.Flush(kPatience); }));
  if (fleet.lost_batches() == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the aggregator refused ", fleet.lost_batches(),
                   " batches; the reasons are above"));
}

absl::Status Play(Fleet& fleet, absl::Time end_of_history, absl::Time end) {
  RETURN_IF_ERROR(Deliver(fleet, end_of_history));
  // Time has passed meanwhile.
  RETURN_IF_ERROR(Deliver(fleet, absl::Now()));
  Say("History delivered\n");
  while (absl::GetFlag(FLAGS_live)) {
    if (fleet.next_time() > end ||
        WaitForStopSignal(fleet.next_time() - absl::Now())) {
      return absl::CancelledError();
    }
    RETURN_IF_ERROR(Deliver(fleet, absl::Now()));
  }
  return absl::OkStatus();
}

absl::Status Report(const Plan& plan, absl::Time end_of_history) {
  BlockStopSignals();
  // An outage is told once, above, and not by every host.
  spdlog::set_level(spdlog::level::err);
  ASSIGN_OR_RETURN(
      const DialerOfHost dialers,
      DialersFor(TlsOptionsFromFlags(), absl::GetFlag(FLAGS_tls_ca_key)));
  ASSIGN_OR_RETURN(
      const auto fleet,
      Fleet::Create(plan, absl::GetFlag(FLAGS_aggregator), dialers));
  Say(absl::StrCat("Simulating ", plan.hosts.size(), " hosts with seed ",
                   absl::GetFlag(FLAGS_seed), " and ",
                   absl::FormatDuration(end_of_history - plan.start),
                   " of history\n", DescribeFaults(plan)));

  absl::Status status = Play(*fleet, end_of_history, plan.TimeAt(plan.length));
  if (!absl::IsCancelled(status)) return status;
  fleet->Depart();
  // The aggregator may have been stopped by the same Ctrl-C.
  fleet->Flush(absl::Seconds(2)).IgnoreError();
  return absl::OkStatus();
}

absl::Status PlayDemo() {
  const absl::Time now = absl::Now();
  ASSIGN_OR_RETURN(const Plan plan,
                   PlanDemo({.hosts = absl::GetFlag(FLAGS_hosts),
                             .seed = absl::GetFlag(FLAGS_seed),
                             .interval = absl::GetFlag(FLAGS_interval),
                             .history = absl::GetFlag(FLAGS_history),
                             .leaks = absl::GetFlag(FLAGS_leaks),
                             .storms = absl::GetFlag(FLAGS_storms),
                             .now = now}));
  return Report(plan, now);
}

absl::Status PlayScenario(const std::string& name) {
  ASSIGN_OR_RETURN(const auto chosen, ChooseScenarios(name));
  if (chosen.size() != 1) {
    return absl::InvalidArgumentError(
        "--scenario must name one scenario, unless with --score");
  }
  Plan plan = chosen[0]->MakePlan(absl::GetFlag(FLAGS_seed));
  Seconds history = plan.length;
  if (absl::GetFlag(FLAGS_live)) {
    history = plan.faults.empty() ? 30 * kMinute : kForever;
    for (const Fault& fault : plan.faults)
      history = std::min(history, fault.period.from - kLeadIn);
  }
  const absl::Time now = absl::Now();
  plan.start = now - absl::Seconds(std::floor(history));
  return Report(plan, now);
}

absl::Status ListScenarios() {
  for (const Scenario& scenario : Scenarios()) {
    Say(absl::StrFormat("%-26s %-8s %s\n", scenario.name,
                        scenario.healthy ? "healthy" : "faults",
                        scenario.description));
  }
  return absl::OkStatus();
}

// The first and the last.
absl::StatusOr<std::pair<uint64_t, uint64_t>> ParseSeeds(
    const std::string& text) {
  const std::vector<std::string> ends = absl::StrSplit(text, '-');
  std::pair<uint64_t, uint64_t> seeds;
  if (ends.size() <= 2 && absl::SimpleAtoi(ends.front(), &seeds.first) &&
      absl::SimpleAtoi(ends.back(), &seeds.second) &&
      seeds.first <= seeds.second) {
    return seeds;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "--seeds is ", Quoted(text), "; it must be such as 7 or 1-30"));
}

absl::Status Score(const std::string& names) {
  ASSIGN_OR_RETURN(const auto scenarios, ChooseScenarios(names));
  std::string seed_range = absl::GetFlag(FLAGS_seeds);
  if (seed_range.empty()) seed_range = absl::StrCat(absl::GetFlag(FLAGS_seed));
  ASSIGN_OR_RETURN(const auto seeds, ParseSeeds(seed_range));
  std::error_code unknown;
  std::vector<std::string> command = {
      std::filesystem::read_symlink("/proc/self/exe", unknown)
          .replace_filename("rdmascope-aggregator"),
      "--replay=-"};
  if (const std::string config = absl::GetFlag(FLAGS_config); !config.empty())
    command.push_back("--config=" + config);
  std::signal(SIGPIPE, SIG_IGN);

  Scorecard detectors;
  Scorecard baseline;
  for (uint64_t seed = seeds.first;; ++seed) {
    for (const Scenario* scenario : scenarios) {
      const std::string run =
          absl::StrCat("--scenario=", scenario->name, " --seed=", seed);
      const Plan plan = scenario->MakePlan(seed);
      absl::StatusOr<ReplayResult> result = Replay(plan, command);
      if (!result.ok()) {
        return absl::InternalError(
            absl::StrCat(run, ": ", result.status().message()));
      }
      baseline.Add(plan, std::move(result->baseline));
      for (const std::string& mistake :
           detectors.Add(plan, std::move(result->detectors))) {
        if (absl::GetFlag(FLAGS_verbose))
          Say(absl::StrCat("- `", run, "` ", mistake, "\n"));
      }
    }
    if (seed == seeds.second) break;
  }
  Say(absl::StrCat(absl::GetFlag(FLAGS_verbose) ? "\n" : "",
                   "Simulated fleets, not real ones: scenarios ", names,
                   ", seeds ", seed_range, ".\n\n",
                   RenderScores(detectors, baseline)));
  return absl::OkStatus();
}

absl::Status Run() {
  const std::string scenario = absl::GetFlag(FLAGS_scenario);
  if (absl::GetFlag(FLAGS_list_scenarios)) return ListScenarios();
  if (absl::GetFlag(FLAGS_score))
    return Score(scenario.empty() ? "all" : scenario);
  if (!absl::GetFlag(FLAGS_seeds).empty() ||
      !absl::GetFlag(FLAGS_config).empty()) {
    return absl::InvalidArgumentError("--seeds and --config need --score");
  }
  return scenario.empty() ? PlayDemo() : PlayScenario(scenario);
}

}  // namespace
}  // namespace rdmascope::sim

int main(int argc, char** argv) {
  return rdmascope::RunProgram(
      argc, argv,
      "Reports a simulated RDMA fleet, with injected faults, to an aggregator, "
      "or scores the aggregator's incidents on such fleets.",
      rdmascope::sim::Run);
}
