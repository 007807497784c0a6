// Hold times and hysteresis: what keeps a detector from crying wolf.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_EPISODE_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_EPISODE_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "aggregator/store/history.h"

namespace rdmascope {

struct Patience {
  int64_t hold_ms = 0;
  int64_t clear_ms = 0;
};

// A time in which a figure was over its threshold.
struct Episode {
  UnixMs onset = 0;
  UnixMs last = 0;  // Its latest sign.
  // It has lasted for long enough to be believed.
  bool firm = false;
  // No quiet reading came just before the onset.
  bool began_earlier = false;
  // A quiet reading has come since `last`.
  bool calm = false;
  // The reading that was furthest over its threshold.
  double peak = 0;
  double peak_threshold = 0;
  UnixMs peak_time = 0;
  double mean = 0;  // Up to `last`.
};

// Finds episodes in one figure, a reading at a time and with no clock of its
// own.
//
// An episode is firm once the figure has been at its threshold for the hold
// time or, if it comes and goes, for over twice that in all, with its mean
// since the onset never below the threshold. It ends once the figure has been
// below half of the threshold, or unknown, for the clear time.
class EpisodeTracker {
 public:
  explicit EpisodeTracker(Patience patience) : patience_(patience) {}

  // Spans must come in order. A NaN value is unknown, and `threshold` is above
  // 0. Returns a firm episode if this ends one.
  std::optional<Episode> Observe(TimeRange span, double value,
                                 double threshold) {
    if (current_ || value >= threshold) return Track(span, value, threshold);
    quiet_before_ = value < threshold;
    stirred_before_ = value >= threshold / 2;
    return std::nullopt;
  }

  // Forgets an episode that is not yet firm.
  void Dismiss() {
    if (!firm()) current_.reset();
  }

  // Null if there is none.
  const Episode* current() const {
    return current_ ? &current_->episode : nullptr;
  }
  bool firm() const { return current_ && current_->episode.firm; }

 private:
  struct Tally {
    Episode episode;
    int64_t known_ms = 0;
    // Of the readings since the last sign. A gap between them is no lull.
    int64_t lull_ms = 0;
    int64_t high_ms = 0;
    double value_ms = 0;
    double surplus_ms = 0;  // In thresholds.
    // The same, since the last calm reading.
    int64_t streak_high_ms = 0;
    double streak_value_ms = 0;
  };

  std::optional<Episode> Track(TimeRange span, double value, double threshold);
  void Extend(TimeRange span, double value, double threshold);
  bool HasHeld(int64_t reading_ms) const;

  Patience patience_;
  // Of the reading before the episode.
  bool quiet_before_ = false;
  bool stirred_before_ = false;
  std::unique_ptr<Tally> current_;  // Most trackers never have one.
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_EPISODE_H_
