// FleetService's questions about incidents, apart from any transport.
// incident.proto has their contracts.

#ifndef RDMASCOPE_AGGREGATOR_SERVER_INCIDENT_QUERIES_H_
#define RDMASCOPE_AGGREGATOR_SERVER_INCIDENT_QUERIES_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

class IncidentLog;
class Silences;

struct IncidentContext : QueryContext {
  const IncidentLog& incidents;
  const Silences& silences;
  // Those of today's rules.
  std::vector<std::string> kinds;
  // Why the log may lack recent incidents. Empty if it does not.
  std::string trouble;
};

absl::StatusOr<v1::ListIncidentsResponse> ListIncidents(
    const IncidentContext& context, const v1::ListIncidentsRequest& request);

absl::StatusOr<v1::GetIncidentResponse> GetIncident(
    const IncidentContext& context, const v1::GetIncidentRequest& request);

// Goes on until the call is cancelled or `write` returns false. Only a position
// in the log is kept, so a `write` that blocks holds up nothing else.
absl::Status WatchIncidents(
    const IncidentContext& context, const v1::WatchIncidentsRequest& request,
    const std::function<absl::Time()>& clock,
    const std::function<bool(const v1::WatchIncidentsResponse&)>& write);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_INCIDENT_QUERIES_H_
