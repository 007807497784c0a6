// FleetService's questions that pass a verdict. query.proto has their
// contracts.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_FINDINGS_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_FINDINGS_H_

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

absl::StatusOr<v1::FindLeaksResponse> FindLeaks(
    const QueryContext& context, const v1::FindLeaksRequest& request);

absl::StatusOr<v1::FindCnpStormsResponse> FindCnpStorms(
    const QueryContext& context, const v1::FindCnpStormsRequest& request);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_FINDINGS_H_
