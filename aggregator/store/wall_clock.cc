#include "aggregator/store/wall_clock.h"

#include <algorithm>
#include <cstdlib>

namespace rdmascope {
namespace {

using store::v1::ClockEra;

// A request that seems to come from the future proves that a clock is ahead.
// One from the past may only have been held up, unless it is older than a
// connection lasts in silence, or all are just as late for a while.
constexpr int64_t kLongestDelayMs = 2 * 60'000;
constexpr int64_t kSteadyForMs = 60'000;

constexpr int kMaxEras = 8;

bool IsOf(const ClockEra& era, const std::string& boot_id,
          const v1::Batch& batch) {
  return era.boot_id() == boot_id &&
         std::abs(era.boot_unix_ms() - BootTimeOf(batch)) <= kClockStepMs;
}

int64_t UnlessSmall(int64_t error_ms) {
  return std::abs(error_ms) > WallClock::kToleranceMs ? error_ms : 0;
}

}  // namespace

bool WallClock::Learn(const std::string& boot_id, const v1::Batch& fresh,
                      int64_t lag_ms, UnixMs arrival, Eras& eras) {
  auto place = std::find_if(
      eras.pointer_begin(), eras.pointer_end(),
      [&](const ClockEra* era) { return IsOf(*era, boot_id, fresh); });
  const bool is_new = place == eras.pointer_end();
  if (is_new) {
    // After a step, time carries on by the monotonic clock.
    const int64_t correction =
        UnlessSmall(lag_ms) == 0
            ? 0
            : Correction(boot_id, fresh, eras)
                  .value_or(lag_ms > kLongestDelayMs ? lag_ms : 0);
    if (eras.size() == kMaxEras) eras.DeleteSubrange(0, 1);
    ClockEra& added = *eras.Add();
    added.set_boot_id(boot_id);
    added.set_boot_unix_ms(BootTimeOf(fresh));
    added.set_correction_ms(correction);
  } else {
    std::rotate(place, place + 1, eras.pointer_end());
  }

  ClockEra& era = *eras.rbegin();
  const int64_t error_ms = UnlessSmall(lag_ms - era.correction_ms());
  if (error_ms > 0 && !LagsSteadily(lag_ms, arrival)) return is_new;
  doubted_since_.reset();
  if (error_ms == 0) return is_new;
  era.set_correction_ms(UnlessSmall(lag_ms));
  return true;
}

bool WallClock::LagsSteadily(int64_t lag_ms, UnixMs arrival) {
  if (!doubted_since_ || std::abs(lag_ms - doubted_lag_ms_) > kClockStepMs) {
    doubted_lag_ms_ = lag_ms;
    doubted_since_ = arrival;
  }
  return arrival - *doubted_since_ >= kSteadyForMs;
}

std::optional<int64_t> WallClock::Correction(const std::string& boot_id,
                                             const v1::Batch& batch,
                                             const Eras& eras) {
  std::optional<int64_t> correction;
  for (const ClockEra& era : eras) {
    if (IsOf(era, boot_id, batch)) return era.correction_ms();
    if (era.boot_id() == boot_id) {
      correction = UnlessSmall(era.boot_unix_ms() + era.correction_ms() -
                               BootTimeOf(batch));
    }
  }
  return correction;
}

}  // namespace rdmascope
