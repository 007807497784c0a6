#include "aggregator/diagnosis/rising_floor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace rdmascope {
namespace {

using Levels = std::span<const Level>;

// A stretch is cut into this many parts, and judged by their floors.
constexpr size_t kParts = kMinLeakReadings;
constexpr int kMinRises = 5;

// The second half of a leak grows at least this fast, against the first.
constexpr double kSteadyRatio = 0.85;

// Of the 120 pairs among 16 floors, how many may be out of order. Random floors
// do this well less than once in ten million tries.
constexpr int kMaxDisorder = 9;

// The last of the lowest.
const Level& Floor(Levels levels) {
  return *std::min_element(
      levels.rbegin(), levels.rend(),
      [](const Level& a, const Level& b) { return a.count < b.count; });
}

// The parts have equally many readings, so a gap leaves none empty.
Levels Part(Levels levels, size_t index, size_t parts = kParts) {
  const size_t begin = levels.size() * index / parts;
  return levels.subspan(begin, levels.size() * (index + 1) / parts - begin);
}

std::vector<Level> Floors(Levels levels, size_t parts) {
  std::vector<Level> floors(parts);
  for (size_t i = 0; i < parts; ++i) floors[i] = Floor(Part(levels, i, parts));
  return floors;
}

// Objects a millisecond.
double Slope(const Level& from, const Level& to) {
  return (to.count - from.count) /
         static_cast<double>(std::max<int64_t>(1, to.unix_ms - from.unix_ms));
}

// From the last time that the count was at its first floor.
Levels TrimToOnset(Levels levels) {
  const double floor = Floor(Part(levels, 0)).count;
  size_t onset = levels.size() - 1;
  while (levels[onset].count > floor) --onset;
  return levels.subspan(onset);
}

bool IsLongEnough(Levels levels, const LeakSettings& settings) {
  return levels.size() >= kParts &&
         levels.back().unix_ms - levels.front().unix_ms >=
             settings.min_duration_ms;
}

// One stretch that reaches to the last reading.
class Stretch {
 public:
  explicit Stretch(Levels levels)
      : levels_(levels), floors_(Floors(levels, kParts)) {}

  double growth() const { return floors_.back().count - floors_.front().count; }
  double early_slope() const { return Slope(floors_[0], floors_[3]); }
  double late_slope() const { return Slope(floors_[4], floors_[7]); }
  // Leaves out the first parts, where a ramp or a standstill may end.
  double pace() const { return Slope(floors_[2], floors_[7]); }

  // When the floor came onto its present line, which may be before the stretch.
  int64_t Onset(Levels all) const {
    const Level& last = floors_.back();
    const auto drop = [&](const Level& level) {
      return pace() * static_cast<double>(last.unix_ms - level.unix_ms);
    };
    const auto distance = [&](const Level& level) {
      return std::abs(last.count - drop(level) - level.count);
    };
    const Levels sure = levels_.subspan(levels_.size() * 2 / kParts);
    const double scatter = distance(std::ranges::max(sure, {}, distance)) + 1;
    // The pace is a little off, which tells more the further back it goes.
    size_t knee = all.size() - sure.size();
    while (knee > 0 &&
           distance(all[knee - 1]) <= scatter + 0.05 * drop(all[knee - 1])) {
      --knee;
    }
    // That overshoots along a standstill, so take where the line meets it.
    const auto rising_ms =
        std::llround(std::max(0.0, last.count - all[knee].count) / pace());
    return std::max<int64_t>(all[knee].unix_ms, last.unix_ms - rising_ms);
  }

  // Bit by bit and to the end, rather than in one jump.
  bool KeepsRising() const {
    int rises = 0;
    for (size_t i = 1; i < kParts; ++i) {
      const double step = floors_[i].count - floors_[i - 1].count;
      if (step > growth() / 2 || step < -growth() / kParts) return false;
      rises += step > 0;
    }
    return rises >= kMinRises && floors_[7].count > floors_[5].count &&
           pace() > 0;
  }

  // More than the ups and downs of churn would give by chance.
  bool OutgrowsChurn() const {
    const Level peak = std::ranges::max(Part(levels_, 0), {}, &Level::count);
    const double churn = peak.count - floors_.front().count;
    if (churn < growth() / 2) return true;
    // A fast cycle that beats against the interval moves the floor a little.
    if (churn > 2 * growth() || levels_.size() < 4 * kParts) return false;
    const std::vector<Level> floors = Floors(levels_, 2 * kParts);
    int disorder = 0;
    for (size_t i = 0; i < floors.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        disorder += floors[j].count >= floors[i].count;
      }
    }
    return disorder <= kMaxDisorder;
  }

  // Well above every earlier floor, so not the upswing of a slow cycle.
  bool IsNewHigh(Levels before) const {
    if (before.size() < levels_.size()) return true;  // Too long for a swing.
    size_t as_high = 0;
    for (const Level& level : before) {
      as_high = level.count >= floors_[5].count ? as_high + 1 : 0;
      if (as_high == levels_.size() / kParts) return false;
    }
    return true;
  }

  // The count has stood still for far longer than it did while rising.
  bool HasStopped() const {
    size_t still = 0;
    size_t longest_pause = 1;
    for (size_t i = 1, high = 0; i < levels_.size(); ++i) {
      if (levels_[i].count > levels_[high].count) {
        longest_pause = std::max(longest_pause, i - high);
        high = i;
      }
      still = i - high;
    }
    if (still <= 2 * longest_pause) return false;
    // One passing peak is no standstill, if the floor beneath it rises on.
    const Levels since = levels_.last(still);
    return Slope(Floor(Part(since, 0, 2)), Floor(Part(since, 1, 2))) <
           pace() / 2;
  }

  // How far two slopes of this stretch may differ through unevenness alone.
  double SlopeNoise() const {
    const double part_ms =
        static_cast<double>(levels_.back().unix_ms - levels_.front().unix_ms) /
        kParts;
    std::vector<double> bends;
    for (size_t i = 1; i + 1 < kParts; ++i) {
      const Level& middle = floors_[i];
      const double on_line =
          floors_[i - 1].count +
          Slope(floors_[i - 1], floors_[i + 1]) *
              static_cast<double>(middle.unix_ms - floors_[i - 1].unix_ms);
      bends.push_back(middle.count - on_line);
    }
    double roughness = 0;
    for (size_t i = 1; i < bends.size(); ++i) {
      roughness += std::abs(bends[i] - bends[i - 1]);
    }
    return 1.5 * roughness / static_cast<double>(bends.size() - 1) / part_ms;
  }

  // How far pace() may be off, through unevenness and whole-number counts.
  double PaceError() const {
    return SlopeNoise() + pace() * 3 / (floors_[7].count - floors_[2].count);
  }

 private:
  Levels levels_;
  std::vector<Level> floors_;
};

// The stretches up to the last reading that look like a leak, longest first.
std::vector<Stretch> LeakingStretches(Levels levels,
                                      const LeakSettings& settings) {
  std::vector<Stretch> leaking;
  size_t slowing_size = 0;
  for (size_t size = levels.size(); size >= kParts; size = size * 4 / 5) {
    const Levels tail = TrimToOnset(levels.last(size));
    if (!IsLongEnough(tail, settings)) continue;
    // Any short stretch of a curve looks straight. So once growth is seen to
    // slow, only a plainly steady stretch over half of that time is a leak.
    if (2 * tail.size() < slowing_size) break;
    const Stretch stretch(tail);
    if (stretch.growth() < settings.min_growth || !stretch.KeepsRising()) {
      continue;
    }
    const double allowance = slowing_size == 0 ? stretch.SlopeNoise() : 0;
    if (stretch.late_slope() + allowance <
        kSteadyRatio * stretch.early_slope()) {
      slowing_size = std::max(slowing_size, tail.size());
    } else if (stretch.OutgrowsChurn() && !stretch.HasStopped() &&
               stretch.IsNewHigh(levels.first(levels.size() - tail.size()))) {
      leaking.push_back(stretch);
    }
  }
  return leaking;
}

// A short stretch has today's pace, and a long one measures it better. This is
// the longest whose pace agrees with that of every shorter one.
const Stretch& BestMeasure(const std::vector<Stretch>& longest_first) {
  double lowest = 0;
  double highest = std::numeric_limits<double>::infinity();
  const Stretch* best = &longest_first.back();
  for (size_t i = longest_first.size(); i-- > 0;) {
    const Stretch& stretch = longest_first[i];
    if (stretch.pace() < lowest || stretch.pace() > highest) break;
    best = &stretch;
    const double tolerance = stretch.PaceError();
    lowest = std::max(lowest, stretch.pace() - tolerance);
    highest = std::min(highest, stretch.pace() + tolerance);
  }
  return *best;
}

// The count has risen at every one of its last few readings.
bool IsYoungRise(Levels levels, const LeakSettings& settings) {
  size_t start = levels.size() - 1;
  while (start > 0 && levels[start - 1].count < levels[start].count) --start;
  const Levels rise = levels.subspan(start);
  return rise.size() >= 3 && !IsLongEnough(rise, settings) &&
         rise.back().count - rise.front().count >= settings.min_growth &&
         rise.back().count == std::ranges::max(levels, {}, &Level::count).count;
}

}  // namespace

FloorVerdict JudgeFloor(Levels levels, const LeakSettings& settings) {
  if (levels.empty()) return {};
  const std::vector<Stretch> leaking = LeakingStretches(levels, settings);
  if (leaking.empty()) {
    return {IsYoungRise(levels, settings) ? FloorVerdict::kTooEarly
                                          : FloorVerdict::kNoLeak};
  }
  const Stretch& best = BestMeasure(leaking);
  return {FloorVerdict::kLeak, best.Onset(levels), best.pace() * 3'600'000};
}

}  // namespace rdmascope
