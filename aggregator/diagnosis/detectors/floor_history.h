#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_FLOOR_HISTORY_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_FLOOR_HISTORY_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "aggregator/diagnosis/rising_floor.h"

namespace rdmascope {

// The past of one count, in bounded space: its last 64 floors at each of four
// scales, each six times as coarse as the one before. For a min_duration of 5
// minutes they reach back 32 minutes, 3 hours, 19 hours and 5 days. A count
// that has never changed takes no space.
class FloorHistory {
 public:
  static constexpr int kScales = 4;

  // Levels come in order. Returns a bit for each scale that has gained a floor.
  unsigned Add(Level level, int64_t min_duration_ms);

  // A cheap test that holds wherever JudgeFloor() could find a leak.
  bool Rises(int scale, double min_growth) const;

  std::vector<Level> Levels(int scale) const;

  // Whether the latest floor at this scale is above those that any scale has
  // from before `onset`, and has risen since by well more than the count has
  // lately fallen. Else it is the upswing of a cycle, or a fast one beating
  // against the readings.
  bool IsNewHigh(int scale, int64_t onset_ms) const;

 private:
  struct Point {
    float seconds;  // After `origin_`.
    float count;
  };
  struct Scale {
    std::vector<Point> floors;
    // The period that is not yet over, and its floor so far.
    int64_t period = 0;
    Point lowest = {};
    // The furthest that the count has fallen in it, and in the one before.
    float highest = 0;
    float fall = 0;
    float earlier_fall = 0;
  };

  // The last level before the count first changed.
  std::optional<Level> origin_;
  std::unique_ptr<std::array<Scale, kScales>> scales_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_FLOOR_HISTORY_H_
