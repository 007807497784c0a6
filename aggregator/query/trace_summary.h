#ifndef RDMASCOPE_AGGREGATOR_QUERY_TRACE_SUMMARY_H_
#define RDMASCOPE_AGGREGATOR_QUERY_TRACE_SUMMARY_H_

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "rdmascope/v1/trace.pb.h"

namespace rdmascope {

// trace.proto has its contract.
absl::StatusOr<v1::GetTraceSummaryResponse> GetTraceSummary(
    const QueryContext& context, const v1::GetTraceSummaryRequest& request);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_TRACE_SUMMARY_H_
