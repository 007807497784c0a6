#include "agent/sources/bpf/cq/run_timer.h"

#include <bpf/bpf.h>

namespace rdmascope {
namespace {

constexpr uint64_t kFewestRuns = 100;
constexpr absl::Duration kTimingInterval = absl::Minutes(5);
constexpr absl::Duration kRetryInterval = absl::Seconds(10);

}  // namespace

absl::Duration RunTimer::Step(uint64_t runs, absl::Duration now) {
  if (statistics_.valid()) {
    Pause();
    const ProgramStats after = probes_.Stats().value_or(before_);
    if (after.runs - before_.runs >= kFewestRuns) {
      cost_ = absl::Nanoseconds(after.run_time_ns - before_.run_time_ns) /
              static_cast<int64_t>(after.runs - before_.runs);
      next_timing_ = now + kTimingInterval;
    }
  } else if (runs >= kFewestRuns && now >= next_timing_) {
    next_timing_ = now + kRetryInterval;
    if (const auto stats = probes_.Stats(); stats.ok()) {
      before_ = *stats;
      statistics_ = UniqueFd(bpf_enable_stats(BPF_STATS_RUN_TIME));
    }
  }
  return cost_ * static_cast<int64_t>(runs);
}

}  // namespace rdmascope
