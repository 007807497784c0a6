// From a reading to samples that PromQL understands.
//
// A counter is sent as the sum of its known increases, so a wrap, a reset or a
// change of the counters behind it is never a dip. What is unknown ends it with
// a stale marker, and it begins again from an explicit 0.
//
// The samples of a gap are sent later, if a backlog fills it, and must fit
// between those on either side. So a gap keeps the series as they were at its
// start, and the value that each counter went on with.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_FOLLOWER_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_FOLLOWER_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/export/remote/reading.h"
#include "aggregator/export/remote/series_key.h"
#include "rdmascope/store/v1/export.pb.h"

namespace rdmascope {

struct TimedValue {
  UnixMs time;
  double value;
};

struct ExportGap {
  // It starts at before.heard_ms().
  UnixMs end = 0;
  store::v1::ExportedHost before;
};

enum class Leg {
  kOnTime,
  kInGap,
  kEndOfGap,  // Samples that were sent on time follow the window.
};

// Gets each series that has samples once. They are in order, and after all that
// the series had.
using SeriesOutput =
    std::function<void(const std::string& key, std::span<const TimedValue>)>;

// Takes `host` through `window`, with a sample of each series at each step.
// Returns the gaps on the way. After an error, `host` is of no use.
absl::StatusOr<std::vector<ExportGap>> Follow(const WindowReading& reading,
                                              Window window, Leg leg,
                                              KeyMaker& keys,
                                              store::v1::ExportedHost& host,
                                              const SeriesOutput& out);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_FOLLOWER_H_
