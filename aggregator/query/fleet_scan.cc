#include "aggregator/query/fleet_scan.h"

#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "aggregator/query/history_scan.h"
#include "aggregator/query/threads.h"
#include "aggregator/store/store.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// The names in a request that nothing has had so far. A mistyped one would
// otherwise pass for a healthy one.
class UnseenNames {
 public:
  UnseenNames(const v1::Filter& filter, std::set<std::string> labels)
      : labels_(std::move(labels)),
        hosts_(filter.hosts().begin(), filter.hosts().end()),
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

  void SeeLabels(const HostView& view) {
    for (const Presence* stretch : view.presence()) {
      std::erase_if(labels_, [&](const std::string& name) {
        return stretch->inventory->host->labels().contains(name);
      });
    }
  }

  // Sees all that `other` has.
  void Join(const UnseenNames& other) {
    for (const auto names : {&UnseenNames::labels_, &UnseenNames::hosts_,
                             &UnseenNames::tenants_, &UnseenNames::jobs_}) {
      std::erase_if(this->*names, [&](const std::string& name) {
        return !(other.*names).contains(name);
      });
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
    for (const std::string& name : labels_) {
      coverage.Warn(absl::StrCat("group_by: no host that was asked has ",
                                 Quoted("label:" + name)));
    }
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

  std::set<std::string> labels_;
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
  return RunOver({HostSpan()}, needs, [&](size_t) {
    return [&](const HostView& view, CoverageBuilder&) { return visit(view); };
  });
}

absl::Status FleetScan::RunInParts(
    const Needs& needs, const std::function<Visitor(size_t)>& visitor_of) {
  const size_t most = filter_.hosts().empty() ? context_.threads : 1;
  return RunOver(context_.store.Divide(most), needs, visitor_of);
}

absl::Status FleetScan::RunOver(
    const std::vector<HostSpan>& spans, const Needs& needs,
    const std::function<Visitor(size_t)>& visitor_of) {
  struct Part {
    UnseenNames unseen;
    CoverageBuilder coverage;
  };
  const CoverageBuilder blank = coverage_.Blank();
  std::vector<std::unique_ptr<Part>> parts(spans.size());
  std::atomic<bool> failed = false;
  absl::Status failure;
  RunSideBySide(spans.size(), [&](size_t index) {
    parts[index] = std::make_unique<Part>(UnseenNames(filter_, labels_), blank);
    UnseenNames& unseen = parts[index]->unseen;
    CoverageBuilder& coverage = index == 0 ? coverage_ : parts[index]->coverage;
    const Visitor visit = visitor_of(index);
    SelfRestraint restraint;
    const absl::Status status = ScanHistory(
        context_, Select(needs, spans[index]), [&](const HostHistory& host) {
          if (failed) return absl::AbortedError("another part has failed");
          // The query's own thread has a supervisor for this.
          if (index != 0) restraint.Poll();
          const HostView view(host, window_, filter_);
          unseen.See(view);
          if (!view.Asked()) return absl::OkStatus();
          coverage.AddHost(view, needs);
          unseen.SeeLabels(view);
          return visit(view, coverage);
        });
    if (!status.ok() && !failed.exchange(true)) failure = status;
  });
  RETURN_IF_ERROR(failure);

  UnseenNames& unseen = parts.front()->unseen;
  for (size_t index = 1; index < parts.size(); ++index) {
    unseen.Join(parts[index]->unseen);
    coverage_.Join(parts[index]->coverage);
  }
  unseen.Warn(coverage_);
  return absl::OkStatus();
}

Selection FleetScan::Select(const Needs& needs, const HostSpan& hosts) const {
  return {.time = ScanRange(window_),
          .wants_host =
              [this](const HostLife& life) {
                return HostView::MayBeAsked(life, window_, filter_);
              },
          .wants_counter = needs.first_look ? needs.first_look : needs.counter,
          .wants_processes = needs.processes && !needs.first_look,
          // Only its series tell whether a host had the filter's owners.
          .unless_calm = FiltersOwners(filter_) ? nullptr : needs.unless_calm,
          .hosts = hosts};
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
