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

  double rate() const { return static_cast<double>(increase) / seconds; }
};

// One for each sample but the first.
std::vector<Interval> Intervals(std::span<const Sample> samples,
                                const CounterInfo& counter);

// Whether a chunk's two ends give the same increase as all of its samples.
bool EndsTellIncrease(const Chunk& chunk, const CounterInfo& counter);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_ARITHMETIC_H_
