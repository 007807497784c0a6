// FleetService's questions about history, apart from any transport. query.proto
// has their contracts. Those that pass a verdict are in diagnosis/.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_QUERIES_H_
#define RDMASCOPE_AGGREGATOR_QUERY_QUERIES_H_

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

absl::StatusOr<v1::ListHostsResponse> ListHosts(
    const QueryContext& context, const v1::ListHostsRequest& request);

absl::StatusOr<v1::GetHostResponse> GetHost(const QueryContext& context,
                                            const v1::GetHostRequest& request);

absl::StatusOr<v1::ListSignalsResponse> ListSignals(
    const QueryContext& context, const v1::ListSignalsRequest& request);

absl::StatusOr<v1::QueryRangeResponse> QueryRange(
    const QueryContext& context, const v1::QueryRangeRequest& request);

absl::StatusOr<v1::RankResponse> Rank(const QueryContext& context,
                                      const v1::RankRequest& request);

absl::StatusOr<v1::ListResourceUsageResponse> ListResourceUsage(
    const QueryContext& context, const v1::ListResourceUsageRequest& request);

absl::StatusOr<v1::GetStatusResponse> GetStatus(
    const QueryContext& context, const v1::GetStatusRequest& request);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_QUERIES_H_
