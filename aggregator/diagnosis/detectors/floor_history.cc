#include "aggregator/diagnosis/detectors/floor_history.h"

#include <algorithm>
#include <span>
#include <utility>

namespace rdmascope {
namespace {

constexpr size_t kFloors = 64;
constexpr int64_t kCoarser = 6;
// At the finest scale, in one min_duration.
constexpr int64_t kPeriods = 10;
// A busy spell can lift the floor by about as much as the count churns.
constexpr float kSwings = 2;

}  // namespace

unsigned FloorHistory::Add(Level level, int64_t min_duration_ms) {
  if (scales_ == nullptr) {
    if (!origin_ || origin_->count == level.count) {
      origin_ = level;
      return 0;
    }
    scales_ = std::make_unique<std::array<Scale, kScales>>();
    for (Scale& scale : *scales_) {
      scale.lowest = {0, static_cast<float>(origin_->count)};
    }
  }
  const int64_t age_ms = level.unix_ms - origin_->unix_ms;
  const Point point{static_cast<float>(age_ms) / 1000,
                    static_cast<float>(level.count)};
  unsigned grown = 0;
  int64_t period_ms = min_duration_ms / kPeriods;
  for (int index = 0; index < kScales; ++index, period_ms *= kCoarser) {
    Scale& scale = (*scales_)[index];
    // Rounded, so that readings a period apart do not straddle its ends.
    const int64_t period = (age_ms + period_ms / 2) / period_ms;
    if (period == scale.period) {
      if (point.count <= scale.lowest.count) scale.lowest = point;
      scale.highest = std::max(scale.highest, point.count);
      scale.fall = std::max(scale.fall, scale.highest - point.count);
      continue;
    }
    if (scale.floors.size() == kFloors)
      scale.floors.erase(scale.floors.begin());
    scale.floors.push_back(scale.lowest);
    scale.period = period;
    scale.lowest = point;
    scale.highest = point.count;
    scale.earlier_fall = std::exchange(scale.fall, 0);
    grown |= 1U << index;
  }
  return grown;
}

// A leak ends well above its lowest floor, and on floors that are above those
// of just before.
bool FloorHistory::Rises(int scale, double min_growth) const {
  const std::span<const Point> floors = (*scales_)[scale].floors;
  if (floors.size() < kMinLeakReadings) return false;
  const auto lowest = [](std::span<const Point> points) {
    return std::ranges::min(points, {}, &Point::count).count;
  };
  const std::span<const Point> late =
      floors.last(std::max(floors.size() / 2, size_t{4}));
  const float floor =
      lowest(floors.last(std::max(floors.size() / 16, size_t{1})));
  return floor > lowest(late) && floor - lowest(floors) >= min_growth;
}

bool FloorHistory::IsNewHigh(int scale, int64_t onset_ms) const {
  const Scale& own = (*scales_)[scale];
  const float onset = static_cast<float>(onset_ms - origin_->unix_ms) / 1000;
  // As low as a coarser scale would have it, so that churn makes no new high.
  const size_t last = std::min(own.floors.size() / 4, size_t{kCoarser});
  const float latest =
      std::ranges::min(std::span(own.floors).last(last), {}, &Point::count)
          .count;
  float lowest_since = latest;
  for (const Point& point : own.floors) {
    if (point.seconds >= onset)
      lowest_since = std::min(lowest_since, point.count);
  }
  // Two scales up, two periods span about all of this scale's floors.
  const Scale& wide = (*scales_)[std::min(scale + 2, kScales - 1)];
  return latest - lowest_since >
             kSwings * std::max(wide.fall, wide.earlier_fall) &&
         std::ranges::all_of(*scales_, [&](const Scale& any) {
           return std::ranges::none_of(any.floors, [&](const Point& point) {
             return point.seconds < onset &&
                    point.count >= latest - (latest - lowest_since) / 4;
           });
         });
}

std::vector<Level> FloorHistory::Levels(int scale) const {
  std::vector<Level> levels;
  levels.reserve(kFloors);
  for (const Point& point : (*scales_)[scale].floors) {
    levels.push_back(
        {origin_->unix_ms + static_cast<int64_t>(1000.0 * point.seconds),
         point.count});
  }
  return levels;
}

}  // namespace rdmascope
