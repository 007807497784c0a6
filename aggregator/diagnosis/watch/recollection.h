// Stored history, made into batches again for the detectors.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_RECOLLECTION_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_RECOLLECTION_H_

#include <functional>

#include "absl/status/status.h"
#include "aggregator/diagnosis/watch/engine.h"
#include "aggregator/query/context.h"

namespace rdmascope {

// Visits all that the detectors read of `time`, a host at a time and in order
// within each. The ticks have no processes.
absl::Status ReadTicks(const QueryContext& context, const Lookout& lookout,
                       TimeRange time,
                       const std::function<void(HostBatch&)>& visit);

// Teaches a new engine what came before `until`: the last half hour in full,
// the last 6 hours by the hour, and before that 3 days of objects and link
// states.
absl::Status Recall(const QueryContext& context, const Lookout& lookout,
                    UnixMs until, Engine& engine);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_RECOLLECTION_H_
