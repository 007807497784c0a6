// rdmascope-sim: a made-up fleet, with known faults, for a real aggregator.

#include <cstdio>
#include <functional>
#include <string>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/sim/fleet.h"
#include "agent/sim/plan.h"
#include "common/program.h"
#include "common/status_macros.h"
#include "spdlog/spdlog.h"

ABSL_FLAG(std::string, aggregator, "127.0.0.1:7410",
          "Where to report: host:port, or several with commas between.");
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

namespace rdmascope::sim {
namespace {

// How long a wait may keep a stop signal unseen.
constexpr absl::Duration kPatience = absl::Seconds(1);
// Without --live, an aggregator that is away for this long ends the run.
constexpr absl::Duration kGiveUpAfter = absl::Seconds(30);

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

absl::Status Play(Fleet& fleet, absl::Time end_of_history) {
  RETURN_IF_ERROR(Deliver(fleet, end_of_history));
  // Time has passed meanwhile.
  RETURN_IF_ERROR(Deliver(fleet, absl::Now()));
  Say("History delivered\n");
  while (absl::GetFlag(FLAGS_live)) {
    if (WaitForStopSignal(fleet.next_time() - absl::Now()))
      return absl::CancelledError();
    RETURN_IF_ERROR(Deliver(fleet, absl::Now()));
  }
  return absl::OkStatus();
}

absl::Status Run() {
  BlockStopSignals();
  // An outage is told once, above, and not by every host.
  spdlog::set_level(spdlog::level::err);
  const PlanOptions options = {.hosts = absl::GetFlag(FLAGS_hosts),
                               .seed = absl::GetFlag(FLAGS_seed),
                               .interval = absl::GetFlag(FLAGS_interval),
                               .history = absl::GetFlag(FLAGS_history),
                               .leaks = absl::GetFlag(FLAGS_leaks),
                               .storms = absl::GetFlag(FLAGS_storms),
                               .now = absl::Now()};
  ASSIGN_OR_RETURN(const Plan plan, MakePlan(options));
  ASSIGN_OR_RETURN(const auto fleet,
                   Fleet::Create(plan, absl::GetFlag(FLAGS_aggregator)));
  Say(absl::StrCat("Simulating ", options.hosts, " hosts with seed ",
                   options.seed, " and ", absl::FormatDuration(options.history),
                   " of history\n", DescribeFaults(plan)));

  absl::Status status = Play(*fleet, options.now);
  if (!absl::IsCancelled(status)) return status;
  fleet->Depart();
  // The aggregator may have been stopped by the same Ctrl-C.
  fleet->Flush(absl::Seconds(2)).IgnoreError();
  return absl::OkStatus();
}

}  // namespace
}  // namespace rdmascope::sim

int main(int argc, char** argv) {
  return rdmascope::RunProgram(
      argc, argv,
      "Reports a simulated RDMA fleet, with injected faults, to an aggregator.",
      rdmascope::sim::Run);
}
