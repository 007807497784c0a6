#ifndef RDMASCOPE_AGGREGATOR_STORE_TIME_RANGE_H_
#define RDMASCOPE_AGGREGATOR_STORE_TIME_RANGE_H_

#include <cstdint>

namespace rdmascope {

// Wall time in milliseconds since 1970.
using UnixMs = int64_t;

// Both ends are included.
struct TimeRange {
  UnixMs first = 0;
  UnixMs last = 0;

  bool Overlaps(const TimeRange& other) const {
    return first <= other.last && other.first <= last;
  }
  bool Contains(const TimeRange& other) const {
    return first <= other.first && other.last <= last;
  }
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_TIME_RANGE_H_
