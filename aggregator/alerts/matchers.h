#ifndef RDMASCOPE_AGGREGATOR_ALERTS_MATCHERS_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_MATCHERS_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "rdmascope/v1/alert.pb.h"

namespace rdmascope {

// Whether an incident, which must not be abridged, meets all of some matchers.
using IncidentTest = std::function<bool(const v1::Incident&)>;

// An error names the field of CreateSilenceRequest. If `kinds` is not null, an
// exact matcher may name no other.
absl::StatusOr<IncidentTest> CompileMatchers(
    const google::protobuf::RepeatedPtrField<v1::Matcher>& matchers,
    const std::vector<std::string>* kinds);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_MATCHERS_H_
