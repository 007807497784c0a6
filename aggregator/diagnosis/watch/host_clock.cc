#include "aggregator/diagnosis/watch/host_clock.h"

#include <algorithm>
#include <cstdlib>

namespace rdmascope {
namespace {

// The two clocks disagree by this much only if one stepped.
constexpr int64_t kStepMs = 2'000;
// A clock is believed while it is this close to the aggregator's.
constexpr int64_t kToleranceMs = 10'000;
// Old batches that come at the pace of their own time, for this long, are not
// history being filled in: the host's clock is behind.
constexpr int64_t kSteadyForMs = 15'000;
constexpr size_t kMaxFormerBoots = 4;

}  // namespace

std::optional<UnixMs> HostClock::Place(const v1::Host& host,
                                       const v1::Batch& batch, UnixMs arrival) {
  if (!IsNewest(host, batch, arrival)) return std::nullopt;
  UnixMs time = batch.unix_ms();
  if (host.boot_id() != boot_id_) {
    if (former_boots_.size() == kMaxFormerBoots) {
      former_boots_.erase(former_boots_.begin());
    }
    former_boots_.push_back(boot_id_);
    boot_id_ = host.boot_id();
  } else if (batch.monotonic_us() != 0 && monotonic_us_ != 0) {
    const UnixMs continued =
        time_ + (batch.monotonic_us() - monotonic_us_) / 1000;
    if (std::abs(time - continued) > kStepMs) {
      time += correction_ms_;
      if (std::abs(time - continued) > kStepMs) time = continued;
    }
  }
  if (LagsSteadily(arrival - time, arrival) || time > arrival + kToleranceMs) {
    time = arrival;
  }
  time_ = std::max(time, time_ + 1);
  correction_ms_ = time_ - batch.unix_ms();
  monotonic_us_ = batch.monotonic_us();
  arrival_ = arrival;
  return time_;
}

bool HostClock::IsNewest(const v1::Host& host, const v1::Batch& batch,
                         UnixMs arrival) const {
  const bool later = batch.unix_ms() > time_ - correction_ms_;
  if (host.boot_id() == boot_id_) {
    return batch.monotonic_us() != 0 && monotonic_us_ != 0
               ? batch.monotonic_us() > monotonic_us_
               : later;
  }
  // While one boot reports, another is a backlog or a clone, unless it is both
  // unheard of and later.
  return arrival - arrival_ > MaxGapMs(IntervalMs(host)) ||
         (later && std::ranges::count(former_boots_, host.boot_id()) == 0);
}

bool HostClock::LagsSteadily(int64_t lag_ms, UnixMs arrival) {
  if (lag_ms <= kToleranceMs || std::abs(lag_ms - lag_ms_) > kStepMs) {
    lag_ms_ = lag_ms;
    lag_since_ = arrival;
    return false;
  }
  return arrival - lag_since_ >= kSteadyForMs;
}

}  // namespace rdmascope
