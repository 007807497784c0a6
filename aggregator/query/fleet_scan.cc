#include "aggregator/query/fleet_scan.h"

#include <set>
#include <string>

#include "aggregator/store/store.h"
#include "common/text.h"

namespace rdmascope {

FleetScan::FleetScan(const QueryContext& context, const v1::Filter& filter,
                     Window window)
    : context_(context),
      filter_(filter),
      window_(window),
      coverage_(window, context.store.Status(context.now)) {}

absl::Status FleetScan::Run(
    const Needs& needs,
    const std::function<absl::Status(const HostView&)>& visit) {
  const Selection selection{.time = ScanRange(window_),
                            .wants_host =
                                [&](const HostLife& life) {
                                  return HostView::MayBeAsked(life, window_,
                                                              filter_);
                                },
                            .wants_counter = needs.counter,
                            .wants_processes = needs.processes};
  // A mistyped host among good ones would otherwise pass for a healthy one.
  std::set<std::string> unmatched(filter_.hosts().begin(),
                                  filter_.hosts().end());
  RETURN_IF_ERROR(context_.store.Scan(selection, [&](const HostHistory& host) {
    if (context_.cancelled && context_.cancelled()) {
      return absl::CancelledError("the caller has gone");
    }
    const HostView view(host, window_, filter_);
    unmatched.erase(view.host().id());
    unmatched.erase(view.host().name());
    for (const Presence* stretch : view.presence()) {
      unmatched.erase(stretch->inventory->host->name());
    }
    if (!view.Asked()) return absl::OkStatus();
    coverage_.AddHost(view, needs);
    return visit(view);
  }));
  if (!unmatched.empty()) {
    coverage_.Warn(absl::StrCat(
        "filter.hosts: ", Quoted(*unmatched.begin()),
        unmatched.size() > 1
            ? absl::StrCat(" and ", unmatched.size() - 1, " more were")
            : " was",
        " not in the fleet during this window"));
  }
  return absl::OkStatus();
}

}  // namespace rdmascope
