// What a program says of itself.

#ifndef RDMASCOPE_COMMON_METRICS_PROCESS_H_
#define RDMASCOPE_COMMON_METRICS_PROCESS_H_

#include "absl/strings/string_view.h"
#include "common/metrics/metric.h"

namespace rdmascope {

// `program` is "agent" or "aggregator".
void AddBuildInfo(absl::string_view program, MetricSink& out);

// Its CPU time, memory, descriptors and start, under the names that
// Prometheus's client libraries give them.
void AddProcessMetrics(MetricSink& out);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_METRICS_PROCESS_H_
