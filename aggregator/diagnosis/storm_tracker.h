#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_STORM_TRACKER_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_STORM_TRACKER_H_

#include <cstdint>
#include <optional>
#include <vector>

namespace rdmascope {

struct StormSettings {
  double min_rate;
  int64_t min_duration_ms;
};

struct Storm {
  int64_t onset_ms = 0;
  int64_t last_ms = 0;
  // No quiet reading came just before the onset.
  bool began_earlier = false;
  enum End { kOngoing, kCalmed, kUnknown } end = kOngoing;
  double peak_rate = 0;
  int64_t peak_ms = 0;
  double mean_rate = 0;
};

// Finds storms in one rate, a reading at a time and with no clock of its own.
//
// A storm opens once the rate has been at min_rate for min_duration in all,
// with its mean since the onset never below that. It ends once the rate has
// been below half of min_rate, or unknown, for min_duration.
class StormTracker {
 public:
  explicit StormTracker(StormSettings settings) : settings_(settings) {}

  // Spans must come in order. An unset rate is unknown.
  void Observe(int64_t start_ms, int64_t end_ms, std::optional<double> rate);

  // All so far, oldest first.
  std::vector<Storm> storms() const;

 private:
  void Extend(int64_t start_ms, int64_t end_ms, double rate);

  StormSettings settings_;
  std::vector<Storm> ended_;
  bool quiet_before_ = false;

  // A storm, or what may become one.
  struct Episode {
    Storm storm;
    bool open = false;
    bool quiet_since_last = false;
    int64_t known_ms = 0;
    int64_t high_ms = 0;
    double rate_times_ms = 0;
  };
  std::optional<Episode> episode_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_STORM_TRACKER_H_
