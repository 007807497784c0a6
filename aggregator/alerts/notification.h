#ifndef RDMASCOPE_AGGREGATOR_ALERTS_NOTIFICATION_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_NOTIFICATION_H_

#include <string>

#include "absl/time/time.h"
#include "rdmascope/v1/alert.pb.h"

namespace rdmascope {

// `incident` is whole.
v1::Notification MakeNotification(v1::NotificationEvent event,
                                  const v1::Incident& incident,
                                  const std::string& cell, absl::Time now);

// No two have one scope, so that none passes for a repeat.
v1::Notification MakeTestAlert(const std::string& cell, absl::Time now);

// Its scope names this machine, so that one aggregator's does not stand in for
// another's. It holds for four intervals.
v1::Notification MakeHeartbeat(const std::string& cell, absl::Duration interval,
                               absl::Time now);

// "2026-03-01T12:00:00.000Z".
std::string Rfc3339(absl::Time time);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_NOTIFICATION_H_
