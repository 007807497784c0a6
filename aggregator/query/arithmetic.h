// What a counter did between its samples. All rates and increases come from
// here.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_ARITHMETIC_H_
#define RDMASCOPE_AGGREGATOR_QUERY_ARITHMETIC_H_

#include <cstdint>
#include <span>
#include <vector>

#include "aggregator/query/series.h"
#include "common/catalog/catalog.h"

namespace rdmascope {

// The time between two consecutive samples.
struct Interval {
  enum Outcome : uint8_t {
    kKnown,
    // Readings are missing: the increase is known, but not when it came.
    kGap,
    // The rest have no known increase.
    kReset,
    kSaturated,
    kUnknown,
  };

  UnixMs start;  // Before `end`.
  UnixMs end;
  Outcome outcome;
  bool spans_gap;      // Always so for kGap.
  uint64_t increase;   // For kKnown and kGap.
  double seconds;      // By the monotonic clock.
  const Track* track;  // That of the later sample.
  bool new_epoch;      // The host rebooted, or the driver was reloaded.

  double RateOf(uint64_t count) const {
    return static_cast<double>(count) / seconds;
  }
  double rate() const { return RateOf(increase); }
};

// The time from one reading of a set to the next, which all of its counters
// share. The values are not looked at: the outcome is kKnown or kReset.
Interval Elapsed(const Sample& from, const Sample& to);

// What is remembered of one counter from reading to reading.
class CounterMemory {
 public:
  // Takes the first reading.
  CounterMemory(uint64_t value, UnixMs time)
      : value_(value), last_nonzero_(value), last_nonzero_time_(time) {}

  struct Step {
    Interval::Outcome outcome;
    uint64_t increase;  // For kKnown and kGap.
  };

  // Takes the next, and what Elapsed() gave for it.
  Step Advance(const Interval& elapsed, uint64_t value,
               const CounterInfo& counter);

 private:
  Step Judge(const Interval& elapsed, uint64_t value,
             const CounterInfo& counter) const;
  bool IsPlausibleWrap(const Interval& elapsed, uint64_t increase,
                       int bits) const;
  void NotePace(const Interval& elapsed, uint64_t increase);

  uint64_t value_;
  uint64_t last_nonzero_;  // 0 if there was none since the last reset.
  UnixMs last_nonzero_time_;
  // A narrow counter's fastest pace in this period of time and in the one
  // before. Negative if unknown.
  int64_t pace_period_ = 0;
  float pace_ = -1;
  float earlier_pace_ = -1;
};

// One for each sample but the first.
std::vector<Interval> Intervals(std::span<const Sample> samples,
                                const CounterInfo& counter);

// Whether a chunk's two ends give the same increase as all of its samples.
bool EndsTellIncrease(const Chunk& chunk, const CounterInfo& counter);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_ARITHMETIC_H_
