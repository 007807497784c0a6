#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_HOST_CLOCK_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_HOST_CLOCK_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "aggregator/store/history.h"

namespace rdmascope {

// Gives one host's batches the times that detectors go by. That is the host's
// own clock, unless it steps or is plainly wrong: then time runs on by its
// monotonic clock, from the aggregator's.
class HostClock {
 public:
  // Times only rise. Nothing for a batch that is not the host's newest, such as
  // one of a backlog. A monotonic time of 0 is unknown.
  std::optional<UnixMs> Place(const v1::Host& host, const v1::Batch& batch,
                              UnixMs arrival);

 private:
  bool IsNewest(const v1::Host& host, const v1::Batch& batch,
                UnixMs arrival) const;
  bool LagsSteadily(int64_t lag_ms, UnixMs arrival);

  std::string boot_id_;
  std::vector<std::string> former_boots_;
  int64_t monotonic_us_ = 0;
  UnixMs time_ = 0;
  UnixMs arrival_ = 0;
  int64_t correction_ms_ = 0;
  // A lag that has lasted, and since which arrival.
  int64_t lag_ms_ = 0;
  UnixMs lag_since_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_HOST_CLOCK_H_
