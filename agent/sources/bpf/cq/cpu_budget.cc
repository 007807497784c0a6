#include "agent/sources/bpf/cq/cpu_budget.h"

#include <algorithm>

namespace rdmascope {
namespace {

constexpr absl::Duration kSoonestCheck = absl::Milliseconds(10);
// Bounds what a sudden load can overspend.
constexpr absl::Duration kLatestCheck = absl::Milliseconds(250);

}  // namespace

CpuBudget::CpuBudget(double share)
    : share_(share), credit_(kShortestRest * share) {}

void CpuBudget::BeginWatch(absl::Duration now) {
  last_check_ = now;
  load_.reset();
}

void CpuBudget::Charge(absl::Duration cpu_time, absl::Duration now) {
  const absl::Duration elapsed = now - last_check_;
  last_check_ = now;
  if (elapsed > absl::ZeroDuration()) {
    load_ = absl::FDivDuration(cpu_time, elapsed);
  }
  const absl::Duration full = kShortestRest * share_;
  credit_ = std::clamp(credit_ + elapsed * share_ - cpu_time,
                       full - kLongestRest * share_, full);
  if (credit_ <= absl::ZeroDuration()) may_watch_ = false;
  if (credit_ == full) may_watch_ = true;
}

absl::Duration CpuBudget::NextCheck() const {
  if (!load_) return last_check_ + kSoonestCheck;
  absl::Duration wait = kLatestCheck;
  if (!may_watch_) {
    wait = kShortestRest - credit_ / share_;
  } else if (*load_ > share_) {
    wait = credit_ / (*load_ - share_);
  }
  return last_check_ + std::clamp(wait, kSoonestCheck, kLatestCheck);
}

}  // namespace rdmascope
