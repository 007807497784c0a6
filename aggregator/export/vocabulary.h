// The names and labels that the aggregator's /metrics and remote write share,
// beyond those of common/metrics.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_VOCABULARY_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_VOCABULARY_H_

#include <string>

#include "common/metrics/metric.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

// On all that comes from a simulated host, and absent from the rest.
inline MetricLabels::value_type SimulatedLabel(bool simulated) {
  return {"simulated", simulated ? "true" : ""};
}

// Such as "silent".
std::string StateName(v1::HostState state);

void AddOpenIncident(const v1::Incident& incident, MetricSink& out);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_VOCABULARY_H_
