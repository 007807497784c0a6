#include "aggregator/export/vocabulary.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "aggregator/incidents/incident.h"

namespace rdmascope {

std::string StateName(v1::HostState state) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::HostState_Name(state), "HOST_STATE_"));
}

void AddOpenIncident(const v1::Incident& incident, MetricSink& out) {
  out.Add({"rdma_incident_open", "An open incident."},
          {{"kind", incident.kind()},
           {"scope", incident.scope()},
           {"severity", std::string(SeverityName(incident.severity()))},
           SimulatedLabel(incident.simulated())},
          1);
}

}  // namespace rdmascope
