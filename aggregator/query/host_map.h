#ifndef RDMASCOPE_AGGREGATOR_QUERY_HOST_MAP_H_
#define RDMASCOPE_AGGREGATOR_QUERY_HOST_MAP_H_

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "rdmascope/v1/host_map.pb.h"

namespace rdmascope {

absl::StatusOr<v1::MapHostsResponse> MapHosts(
    const QueryContext& context, const v1::MapHostsRequest& request);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_HOST_MAP_H_
