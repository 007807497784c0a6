#ifndef RDMASCOPE_AGGREGATOR_ALERTS_TEST_ALERT_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_TEST_ALERT_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/alerts/hooks.h"

namespace rdmascope {

// Tries each receiver once, all at the same time, past any outbox. `cancelled`
// may be unset, and is called from several threads.
absl::StatusOr<v1::SendTestAlertResponse> SendTestAlert(
    const std::vector<Destination>& destinations,
    const v1::SendTestAlertRequest& request, absl::Time now,
    const std::function<bool()>& cancelled);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_TEST_ALERT_H_
