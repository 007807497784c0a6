#ifndef RDMASCOPE_AGGREGATOR_STORE_WALL_CLOCK_H_
#define RDMASCOPE_AGGREGATOR_STORE_WALL_CLOCK_H_

#include <cstdint>
#include <optional>
#include <string>

#include "aggregator/store/history.h"

namespace rdmascope {

// The wall clock less the monotonic one. Only a step changes it within a boot.
inline UnixMs BootTimeOf(const v1::Batch& batch) {
  return batch.unix_ms() - batch.monotonic_us() / 1000;
}

// Boot times that differ by more than this have a step between them.
inline constexpr int64_t kClockStepMs = 2'000;

// Learns how wrong one host's wall clock is, so that its batches are stored at
// the aggregator's time. All batches must have passed HostSchema::Check().
class WallClock {
 public:
  using Eras = google::protobuf::RepeatedPtrField<store::v1::ClockEra>;

  // A clock that is this close is believed.
  static constexpr int64_t kToleranceMs = 10'000;

  // `fresh` was read just before it was sent, and `lag_ms` is the aggregator's
  // clock at its arrival less the host's at its sending. Returns whether `eras`
  // changed.
  bool Learn(const std::string& boot_id, const v1::Batch& fresh, int64_t lag_ms,
             UnixMs arrival, Eras& eras);

  // What to add to a batch's time. Nothing if its boot was never seen live.
  static std::optional<int64_t> Correction(const std::string& boot_id,
                                           const v1::Batch& batch,
                                           const Eras& eras);

 private:
  bool LagsSteadily(int64_t lag_ms, UnixMs arrival);

  // A lag that may yet prove to be delay on the way.
  int64_t doubted_lag_ms_ = 0;
  std::optional<UnixMs> doubted_since_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_WALL_CLOCK_H_
