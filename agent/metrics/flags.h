// --metrics_listen.

#ifndef RDMASCOPE_AGENT_METRICS_FLAGS_H_
#define RDMASCOPE_AGENT_METRICS_FLAGS_H_

#include <string>

#include "absl/status/statusor.h"

namespace rdmascope {

// Empty if there is to be no /metrics. InvalidArgument if it may not be there.
absl::StatusOr<std::string> MetricsAddressFromFlags();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_METRICS_FLAGS_H_
