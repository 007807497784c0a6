// What every reader of incidents needs to do with one.

#ifndef RDMASCOPE_AGGREGATOR_INCIDENTS_INCIDENT_H_
#define RDMASCOPE_AGGREGATOR_INCIDENTS_INCIDENT_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

// "info", "warning" and "critical": v1::Severity from 1 on.
const std::vector<absl::string_view>& SeverityNames();
absl::string_view SeverityName(v1::Severity severity);

inline bool IsOpen(const v1::Incident& incident) {
  return incident.state() == v1::INCIDENT_STATE_OPEN;
}

// As lists give it: with its first 5 findings, without their points, and its
// first 20 hosts, tenants and jobs.
v1::Incident Abridged(v1::Incident incident);

// Without evidence, but for what Abridged() keeps. Matches() and Abridged()
// give the same for it as for the whole.
v1::Incident Outline(v1::Incident incident);

// Whether it touches what `filter` asks about. Tenants may be sources or hurt.
// Labels and the driver must be common to all of its hosts. A host, device,
// port and instance (a finding's subject) must be those of one finding, where a
// finding about a whole host or device stands for all of its parts.
// `incident` must not be abridged.
bool Matches(const v1::Incident& incident, const v1::Filter& filter);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INCIDENTS_INCIDENT_H_
