// The names and labels that the agent's /metrics, --once and remote write
// share. They are a promise to operators: docs/prometheus.md lists them.

#ifndef RDMASCOPE_COMMON_METRICS_VOCABULARY_H_
#define RDMASCOPE_COMMON_METRICS_VOCABULARY_H_

#include <cstdint>
#include <string>

#include "common/catalog/catalog.h"
#include "common/metrics/metric.h"
#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

inline constexpr Metric kDevicesMetric = {"rdma_devices",
                                          "RDMA devices found."};

// `signal` is one of Signals().
Metric SignalMetric(const SignalInfo& signal);

// Where a counter is. The port may be 0, and the rest empty.
MetricLabels PlaceLabels(const std::string& device, uint32_t port,
                         const std::string& tenant, const std::string& job,
                         const std::string& instance);

// What it is, and its limits. `name` stands in for its own.
void AddDevice(const std::string& name, const v1::Device& device,
               MetricSink& out);

// A sample for each type that is known, with the labels "type" and "method".
void AddObjects(const Metric& metric, MetricLabels labels,
                const v1::ResourceCounts& counts, MetricSink& out);
// Those of all owners.
void AddDeviceObjects(const std::string& device,
                      const v1::ResourceCounts& counts, MetricSink& out);
void AddJobObjects(const std::string& device, const std::string& tenant,
                   const std::string& job, const v1::ResourceCounts& counts,
                   MetricSink& out);

void AddSourceState(const v1::SourceStatus& source, MetricSink& out);

// Such as "working".
std::string StateName(v1::SourceState state);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_METRICS_VOCABULARY_H_
