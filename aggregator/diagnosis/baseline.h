// How much of a figure is too much for one port: a floor, or well above what
// the port and its like usually show.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_BASELINE_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_BASELINE_H_

#include <cstdint>
#include <limits>

#include "aggregator/store/history.h"

namespace rdmascope {

// Figures that are unknown are NaN, which no comparison holds for.
inline constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

struct Bar {
  double floor = 0;
  // The threshold is this many times the usual level, if that is more.
  double ratio = 3;
};

// Tells when a port's load is a new one, of which its past says nothing.
class LoadWatch {
 public:
  // `traffic` is in bytes a second. Returns whether it has leapt to five times
  // its peak of the last 5 to 10 minutes, as when a job starts.
  bool Leaps(UnixMs time, double traffic);

 private:
  int64_t period_ = 0;
  double peak_ = kNoValue;
  double earlier_peak_ = kNoValue;
};

// What is usual for one figure: the highest level that it has kept up, halving
// every 6 hours. It learns 5 to 10 minutes behind, so that a fault that builds
// up does not raise its own threshold, and never from a fault.
class Baseline {
 public:
  // Forgets the past. For the next 5 minutes, any level under 15 times the
  // threshold is taken as usual.
  void Relearn(UnixMs time);

  // The threshold for the reading that ends at `time`. `peers` is the usual
  // level of comparable ports.
  double Threshold(const Bar& bar, UnixMs time, double peers) const;

  // `faulty` says whether the reading is part of a firm episode.
  void Learn(TimeRange span, double value, bool faulty);

  double usual() const { return usual_; }
  // The same or, while that is unknown, the latest reading.
  double typical() const;

 private:
  double usual_ = kNoValue;
  UnixMs learning_until_ = 0;
  UnixMs last_ = 0;  // The latest known reading.
  // The last whole period, which is not yet part of `usual_`.
  double pending_ = kNoValue;
  double earlier_mean_ = kNoValue;
  // The present one.
  UnixMs period_start_ = 0;
  double sum_ = 0;
  int count_ = 0;
  double sustained_ = 0;
  double recent_[2] = {kNoValue, kNoValue};
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_BASELINE_H_
