// What a host, or the cell itself, did in one window, as series.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_READING_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_READING_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/request.h"
#include "common/metrics/metric.h"

namespace rdmascope {

// What a counter did from one reading to the next.
struct Rise {
  UnixMs start = 0;
  UnixMs end = 0;
  double amount = 0;
  bool known = false;
  // Tracing's sets come and go, so their rises need not join end to start.
  bool traced = false;
};

struct CountedSeries {
  std::string key;
  // By their end, which no two share. They may begin before the window.
  std::vector<Rise> rises;
  // Longer than this after a rise, the counter is unknown.
  int64_t max_gap_ms = 0;
};

// Where a host's batches were missing, or came after their step had been sent.
struct Attendance {
  // In order. Each ends with a batch, or at the window's start.
  std::vector<Window> gaps;
  // The time up to which its batches are now accounted for.
  UnixMs heard = 0;
};

struct WindowReading {
  std::vector<CountedSeries> counts;
  Attendance attendance;
  // Gives the sink each gauge at a time, and returns whether the host was
  // reporting then. Unset if there are none.
  std::function<absl::StatusOr<bool>(UnixMs, MetricSink&)> levels;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_READING_H_
