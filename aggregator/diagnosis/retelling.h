// Incidents as one tenant may know them.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_RETELLING_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_RETELLING_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

// Whether the tenant causes it or is hurt by it. A neighbour's leak is neither,
// until it leaves no room. `incident` must be whole.
bool Concerns(const v1::Incident& incident, const std::string& tenant);

// Whether a finding is about the tenant, or about a place that it was using.
bool IsTenants(const v1::Finding& finding, const v1::Incident& incident,
               const std::string& tenant);

// Built from nothing, by copying the fields that are allowed, with the tenant's
// findings only and new sentences. `incident` must be whole. Its id is
// TenantsId().
v1::Incident Retold(const v1::Incident& incident, const std::string& tenant,
                    uint64_t log_id);

// An id holds a hash of the scope, against which a tenant could try names. This
// one is keyed by the id of the log, which no tenant learns.
std::string TenantsId(const v1::Incident& incident, uint64_t log_id);

// When the incident with this TenantsId() opened, to the second below.
std::optional<absl::Time> OpenTimeOfTenantsId(absl::string_view id);

// A detector's kind, or else "operator_rule": a rule's name may be anyone's.
std::string TenantsKind(const std::string& kind);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_RETELLING_H_
