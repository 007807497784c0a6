// What the aggregator's /metrics says of the fleet. It comes from the queries
// of FleetService, so a tenant gets only its own, and it does not grow with the
// fleet.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_ROLLUPS_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_ROLLUPS_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "common/metrics/metric.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

// Those with the most AHs, and the worst.
inline constexpr int kMaxRollupTenants = 500;
inline constexpr int kMaxRollupIncidents = 500;

using IncidentLister = std::function<absl::StatusOr<v1::ListIncidentsResponse>(
    const v1::ListIncidentsRequest&)>;

// A roll-up that fails, or is cancelled, says so and is otherwise absent.
void AddRollups(const QueryContext& context, const std::string& cell,
                const IncidentLister& list_incidents, MetricSink& out);

// For when none could be begun.
void AddFailedRollups(const std::string& cell, MetricSink& out);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_ROLLUPS_H_
