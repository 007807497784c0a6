// Tells a leak from a start-up ramp, a cache that levels off and churn.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_RISING_FLOOR_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_RISING_FLOOR_H_

#include <cstdint>
#include <span>

#include "absl/time/time.h"

namespace rdmascope {

// The fewest that a verdict needs.
inline constexpr int kMinLeakReadings = 8;

// A count of live objects.
struct Level {
  int64_t unix_ms;
  double count;
};

inline constexpr absl::Duration kLeakMinDuration = absl::Minutes(5);
inline constexpr uint32_t kLeakMinGrowth = 10;

struct LeakSettings {
  int64_t min_duration_ms;
  double min_growth;
};

struct FloorVerdict {
  enum Kind {
    kNoLeak,
    // The count is rising, but has not been for long enough to judge.
    kTooEarly,
    kLeak,
  };

  Kind kind = kNoLeak;
  // For a leak.
  int64_t onset_ms = 0;
  double growth_per_hour = 0;
};

// Whether `levels`, in order of time, end in a leak: a stretch up to the last
// one in which the floor keeps rising, to a new high, and is not slowing.
// docs/detectors.md has the rules.
FloorVerdict JudgeFloor(std::span<const Level> levels,
                        const LeakSettings& settings);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_RISING_FLOOR_H_
