#include "aggregator/query/fleet_scan.h"

#include <set>
#include <string>

#include "aggregator/query/history_scan.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// The names in a filter that nothing has had so far. A mistyped one would
// otherwise pass for a healthy one.
class UnseenNames {
 public:
  explicit UnseenNames(const v1::Filter& filter)
      : hosts_(filter.hosts().begin(), filter.hosts().end()),
        tenants_(filter.tenants().begin(), filter.tenants().end()),
        jobs_(filter.jobs().begin(), filter.jobs().end()) {}

  void See(const HostView& view) {
    if (hosts_.empty() && tenants_.empty() && jobs_.empty()) return;
    See(view.inventory());
    for (const Presence* stretch : view.presence()) See(*stretch->inventory);
    for (const Series& series : view.series()) {
      tenants_.erase(series.set().tenant());
      jobs_.erase(series.set().job());
    }
  }

  void Warn(CoverageBuilder& coverage) const {
    const auto warn = [&](absl::string_view field,
                          const std::set<std::string>& names) {
      if (names.empty()) return;
      coverage.Warn(absl::StrCat(
          field, ": ", Quoted(*names.begin()),
          names.size() > 1
              ? absl::StrCat(" and ", names.size() - 1, " more were")
              : " was",
          " not seen in this window"));
    };
    warn("filter.hosts", hosts_);
    warn("filter.tenants", tenants_);
    warn("filter.jobs", jobs_);
  }

 private:
  void See(const Inventory& inventory) {
    hosts_.erase(inventory.host->id());
    hosts_.erase(inventory.host->name());
    tenants_.erase(inventory.host->tenant());
    for (const auto& device : inventory.devices) {
      tenants_.erase(device->assignment().tenant());
      jobs_.erase(device->assignment().job());
    }
  }

  std::set<std::string> hosts_;
  std::set<std::string> tenants_;
  std::set<std::string> jobs_;
};

}  // namespace

FleetScan::FleetScan(const QueryContext& context, const v1::Filter& filter,
                     Window window)
    : context_(context),
      filter_(filter),
      window_(window),
      coverage_(CoverageOf(context, window, filter)) {}

absl::Status FleetScan::Run(
    const Needs& needs,
    const std::function<absl::Status(const HostView&)>& visit) {
  const Selection selection{
      .time = ScanRange(window_),
      .wants_host =
          [&](const HostLife& life) {
            return HostView::MayBeAsked(life, window_, filter_);
          },
      .wants_counter = needs.first_look ? needs.first_look : needs.counter,
      .wants_processes = needs.processes && !needs.first_look};
  UnseenNames unseen(filter_);
  RETURN_IF_ERROR(
      ScanHistory(context_, selection, [&](const HostHistory& host) {
        const HostView view(host, window_, filter_);
        unseen.See(view);
        if (!view.Asked()) return absl::OkStatus();
        coverage_.AddHost(view, needs);
        for (const Presence* stretch : view.presence()) {
          std::erase_if(unseen_labels_, [&](const std::string& name) {
            return stretch->inventory->host->labels().contains(name);
          });
        }
        return visit(view);
      }));
  unseen.Warn(coverage_);
  for (const std::string& name : unseen_labels_) {
    coverage_.Warn(absl::StrCat("group_by: no host that was asked has ",
                                Quoted("label:" + name)));
  }
  return absl::OkStatus();
}

CloserLook::CloserLook(const QueryContext& context, Window window,
                       const Needs& needs)
    : hosts_(context, {.time = ScanRange(window),
                       .wants_counter = needs.counter,
                       .wants_processes = needs.processes}) {}

absl::Status CloserLook::At(
    const HostView& view,
    const std::function<absl::Status(const HostView&)>& visit) {
  return hosts_.Visit(view.host().id(), [&](const HostHistory& host) {
    return visit(HostView(host, view.window(), view.filter()));
  });
}

}  // namespace rdmascope
