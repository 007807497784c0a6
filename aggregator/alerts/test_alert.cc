#include "aggregator/alerts/test_alert.h"

#include <algorithm>
#include <thread>

#include "aggregator/alerts/notification.h"
#include "aggregator/query/request.h"
#include "common/text.h"

namespace rdmascope {

absl::StatusOr<v1::SendTestAlertResponse> SendTestAlert(
    const std::vector<Destination>& destinations,
    const v1::SendTestAlertRequest& request, absl::Time now,
    const std::function<bool()>& cancelled) {
  if (destinations.empty()) {
    return absl::FailedPreconditionError(
        "there are no hooks: give the aggregator --alertmanager, or a --config "
        "file that has some");
  }
  std::vector<absl::string_view> hooks;
  for (const Destination& destination : destinations) {
    if (hooks.empty() || hooks.back() != destination.hook) {
      hooks.emplace_back(destination.hook);
    }
  }
  for (const absl::string_view hook : request.hooks()) {
    if (std::ranges::count(hooks, hook) == 0) {
      return BadField("hooks", UnknownChoice("hook", hook, hooks));
    }
  }

  v1::SendTestAlertResponse response;
  std::vector<std::jthread> attempts;
  for (const Destination& destination : destinations) {
    if (!request.hooks().empty() &&
        std::ranges::count(request.hooks(), destination.hook) == 0) {
      continue;
    }
    attempts.emplace_back([&, result = response.add_results()] {
      const v1::Notification alert = MakeTestAlert(destination.cell, now);
      const Outcome outcome =
          destination.receiver->Send({&alert, 1}, now, cancelled);
      result->set_name(destination.name);
      result->set_accepted(outcome.result == Outcome::kAccepted);
      result->set_error(outcome.error);
    });
  }
  attempts.clear();
  return response;
}

}  // namespace rdmascope
