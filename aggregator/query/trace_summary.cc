#include "aggregator/query/trace_summary.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/top_rows.h"
#include "aggregator/query/trace_counts.h"
#include "aggregator/query/watch.h"
#include "aggregator/query/wording.h"
#include "common/catalog/trace_scopes.h"
#include "common/proto_time.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr size_t kUsualRows = 10;
constexpr size_t kMaxRows = 100;

// One for each group of probes that may be off by itself.
constexpr const char* kProbeScopes[] = {scope::kAhCalls, scope::kCq,
                                        scope::kCqPolls, scope::kCm};

bool IsTraced(absl::string_view scope) {
  return FindTraceScope(scope) != nullptr;
}

v1::TracePlace PlaceOf(const HostView& view, const std::string& device_id,
                       const std::string& module = "") {
  v1::TracePlace place;
  place.set_host(view.host().name());
  if (view.host().id() != place.host()) place.set_host_id(view.host().id());
  place.set_device(view.DeviceName(device_id));
  place.set_module(module);
  return place;
}

// What a row sorts by, most first. All 0 if nothing happened there.
using Weight = std::pair<uint64_t, uint64_t>;

Weight WeightOf(const v1::AhCalls& row) {
  return {row.failures(), row.creates() + row.destroys()};
}
Weight WeightOf(const v1::CqActivity& row) {
  return {row.completions(), row.polls() + row.schedules() + row.allocated() +
                                 row.freed() + row.failed()};
}
Weight WeightOf(const v1::BusyCq& row) {
  return {row.completions(), row.polls()};
}
Weight WeightOf(const v1::CmActivity& row) {
  return {row.rejects() + row.timeouts() + row.errors(),
          row.attempts() + row.successes() + row.accepts() + row.duplicates() +
              row.stale_connections() + row.mad_send_errors_by_status_size()};
}
Weight WeightOf(const v1::FailingPeer& row) {
  return {row.rejects() + row.timeouts() + row.errors(), row.failing_hosts()};
}

template <typename Row>
void Offer(Row row, TopRows<Row>& rows) {
  const Weight weight = WeightOf(row);
  if (weight == Weight()) return;
  rows.Add(SortKey().Descending(weight.first).Descending(weight.second),
           std::move(row));
}

template <typename Row>
void Offer(Row row, const v1::TracePlace& place, TopRows<Row>& rows) {
  *row.mutable_place() = place;
  Offer(std::move(row), rows);
}

// Sums a fleet's traces, a host at a time. Only tenants, modules and peers are
// kept whole until the end.
class TraceTotals {
 public:
  explicit TraceTotals(size_t limit) : limit_(limit) {}

  absl::Status Add(const HostView& view, CoverageBuilder& coverage) {
    HostTotals host;
    Watches watches(view);
    for (const Series& series : view.series()) {
      if (IsTraced(series.scope())) {
        RETURN_IF_ERROR(AddSeries(view, series, watches, coverage, host));
      }
    }
    if (host.scopes.empty()) coverage.AddHostWithoutSignal(view);
    FinishHost(view, host);
    return absl::OkStatus();
  }

  void Fill(v1::GetTraceSummaryResponse& response);

 private:
  struct HostTotals {
    std::set<absl::string_view> scopes;  // Whatever the filter's owners.
    std::map<std::string, TraceCounts> by_device;
    // By device id and module; the busiest also by number.
    std::map<std::pair<std::string, std::string>, TraceCounts> cqs;
    std::map<std::tuple<std::string, std::string, std::string>, v1::BusyCq>
        busy;
    std::set<std::string> peers;
  };
  struct Peer {
    v1::FailingPeer row;
    std::set<std::string> tenants;
  };

  absl::Status AddSeries(const HostView& view, const Series& series,
                         Watches& watches, CoverageBuilder& coverage,
                         HostTotals& host) {
    // The tracing's own losses bear on every device and owner.
    const bool own = series.scope() == scope::kTracing;
    if (!own && !view.Wants(series.device(), 0)) return absl::OkStatus();
    const Window window = view.window();
    const CounterInfo info = series.info();
    ASSIGN_OR_RETURN(const auto samples,
                     series.Read(view.range(), [&](const Chunk& chunk) {
                       return (chunk.time().first > window.start ||
                               chunk.time().last <= window.start) &&
                              EndsTellIncrease(chunk, info);
                     }));
    if (samples.empty() || samples.back().time <= window.start) {
      return absl::OkStatus();
    }
    host.scopes.insert(series.scope());
    if (!own && !view.WantsOwner(series.set().tenant(), series.set().job())) {
      return absl::OkStatus();
    }

    const std::vector<Interval> intervals = watches.Intervals(series, samples);
    coverage.AddIntervals(intervals);
    coverage.AddMissingReadings(view, series, intervals);
    // A histogram's bounds may change with its agent.
    std::map<const v1::Layout*, uint64_t> increases = {
        {samples.back().track->layout.get(), 0}};
    for (const Interval& interval : intervals) {
      if (CountsIn(interval, window) &&
          view.WantsLabels(*interval.track->host)) {
        increases[interval.track->layout.get()] += interval.increase;
      }
    }
    for (const auto& [layout, increase] : increases) {
      AddIncrease(series, *layout, increase, host);
    }
    return absl::OkStatus();
  }

  void AddIncrease(const Series& series, const v1::Layout& layout,
                   uint64_t increase, HostTotals& host) {
    const v1::CounterSet& set = series.set();
    const std::string& scope = series.scope();
    const std::string& name = series.name();
    if (scope == scope::kCmEvents) {
      events_[name] += increase;
    } else if (scope == scope::kTracing) {
      v1::ProbeGroup& row = probes_[set.instance()];
      if (name == "runs") row.set_runs(row.runs() + increase);
      if (name == "dropped") row.set_dropped(row.dropped() + increase);
      if (name == "run_time_ns")
        row.set_run_time_ns(row.run_time_ns() + increase);
    } else if (scope == scope::kBusiestCqs) {
      v1::BusyCq& row =
          host.busy[{series.device_id(), set.job(), set.instance()}];
      if (name == "polls") row.set_polls(row.polls() + increase);
      if (name == "completions")
        row.set_completions(row.completions() + increase);
      if (name == "reschedules")
        row.set_reschedules(row.reschedules() + increase);
    } else if (scope == scope::kCmPeers) {
      if (increase == 0) return;
      auto& [row, tenants] = peers_[set.instance()];
      if (name == "rejects") row.set_rejects(row.rejects() + increase);
      if (name == "timeouts") row.set_timeouts(row.timeouts() + increase);
      if (name == "errors") row.set_errors(row.errors() + increase);
      if (tenants.size() < limit_) tenants.insert(set.tenant());
      host.peers.insert(set.instance());
    } else if (scope == scope::kCq || scope == scope::kCqPolls) {
      host.cqs[{series.device_id(), set.job()}].Add(layout, name, "", increase);
    } else {
      host.by_device[series.device_id()].Add(layout, name, set.instance(),
                                             increase);
      by_tenant_[set.tenant()].Add(layout, name, set.instance(), increase);
    }
  }

  void FinishHost(const HostView& view, HostTotals& host) {
    for (const auto& [device, counts] : host.by_device) {
      total_.Add(counts);
      Offer(counts.Ah(), PlaceOf(view, device), ah_by_device_);
      Offer(counts.Cm(/*with_histograms=*/false), PlaceOf(view, device),
            cm_by_device_);
    }
    for (const auto& [key, counts] : host.cqs) {
      total_.Add(counts);
      by_module_[key.second].Add(counts);
      Offer(counts.Cq(/*with_histograms=*/false),
            PlaceOf(view, key.first, key.second), cq_by_device_);
    }
    for (auto& [key, row] : host.busy) {
      const auto& [device, module, number] = key;
      row.set_cq(number);
      Offer(row, PlaceOf(view, device, module), busiest_);
    }
    for (const std::string& address : host.peers) {
      v1::FailingPeer& row = peers_[address].row;
      row.set_failing_hosts(row.failing_hosts() + 1);
    }
    for (const char* scope : kProbeScopes) {
      hosts_[scope] += host.scopes.contains(scope);
      const int64_t blind_ms = Watch(view, "", scope).blind().length_ms();
      if (blind_ms == 0) continue;
      v1::UntracedTime& row = untraced_[scope];
      row.set_scope(scope);
      row.set_hosts(row.hosts() + 1);
      *row.mutable_time() =
          ToProto(FromProto(row.time()) + absl::Milliseconds(blind_ms));
    }
  }

  void FillAh(v1::AhSummary& ah);
  void FillCq(v1::CqSummary& cq);
  void FillCm(v1::CmSummary& cm);

  size_t limit_;
  std::map<std::string, uint32_t> hosts_;  // By the scope that they traced.
  TraceCounts total_;
  std::map<std::string, TraceCounts> by_tenant_;
  std::map<std::string, TraceCounts> by_module_;
  TopRows<v1::AhCalls> ah_by_device_{limit_};
  TopRows<v1::CqActivity> cq_by_device_{limit_};
  TopRows<v1::CmActivity> cm_by_device_{limit_};
  TopRows<v1::BusyCq> busiest_{limit_};
  std::map<std::string, Peer> peers_;
  std::map<std::string, uint64_t> events_;
  std::map<std::string, v1::ProbeGroup> probes_;
  std::map<std::string, v1::UntracedTime> untraced_;
};

void TraceTotals::FillAh(v1::AhSummary& ah) {
  ah.set_hosts(hosts_[scope::kAhCalls]);
  *ah.mutable_total() = total_.Ah();
  TopRows<v1::AhCalls> tenants(limit_);
  for (const auto& [tenant, counts] : by_tenant_) {
    v1::TracePlace place;
    place.set_tenant(tenant);
    Offer(counts.Ah(), place, tenants);
  }
  tenants.MoveTo(*ah.mutable_by_tenant());
  ah_by_device_.MoveTo(*ah.mutable_by_device());
}

void TraceTotals::FillCq(v1::CqSummary& cq) {
  cq.set_hosts(std::max(hosts_[scope::kCq], hosts_[scope::kCqPolls]));
  *cq.mutable_total() = total_.Cq(/*with_histograms=*/true);
  TopRows<v1::CqActivity> modules(limit_);
  for (const auto& [module, counts] : by_module_) {
    v1::TracePlace place;
    place.set_module(module);
    Offer(counts.Cq(/*with_histograms=*/true), place, modules);
  }
  modules.MoveTo(*cq.mutable_by_module());
  cq_by_device_.MoveTo(*cq.mutable_by_device());
  busiest_.MoveTo(*cq.mutable_busiest());
}

void TraceTotals::FillCm(v1::CmSummary& cm) {
  cm.set_hosts(hosts_[scope::kCm]);
  *cm.mutable_total() = total_.Cm(/*with_histograms=*/true);
  TopRows<v1::CmActivity> tenants(limit_);
  for (const auto& [tenant, counts] : by_tenant_) {
    v1::TracePlace place;
    place.set_tenant(tenant);
    Offer(counts.Cm(/*with_histograms=*/false), place, tenants);
  }
  tenants.MoveTo(*cm.mutable_by_tenant());
  cm_by_device_.MoveTo(*cm.mutable_by_device());
  TopRows<v1::FailingPeer> peers(limit_);
  for (auto& [address, peer] : peers_) {
    peer.row.set_address(address);
    peer.row.mutable_tenants()->Add(peer.tenants.begin(), peer.tenants.end());
    Offer(peer.row, peers);
  }
  peers.MoveTo(*cm.mutable_failing_peers());
  cm.mutable_events()->insert(events_.begin(), events_.end());
}

void TraceTotals::Fill(v1::GetTraceSummaryResponse& response) {
  if (hosts_[scope::kAhCalls] > 0) FillAh(*response.mutable_ah());
  if (hosts_[scope::kCq] + hosts_[scope::kCqPolls] > 0) {
    FillCq(*response.mutable_cq());
  }
  if (hosts_[scope::kCm] > 0) FillCm(*response.mutable_cm());
  for (auto& [name, row] : probes_) {
    row.set_name(name);
    *response.add_probes() = row;
  }
  for (const auto& [scope, row] : untraced_) *response.add_untraced() = row;
}

// A peer may be any host of the fleet, and is most likely a silent one.
absl::Status NamePeers(const QueryContext& context, Window window, size_t limit,
                       v1::CmSummary& cm) {
  std::map<std::string, std::set<std::string>> hosts;
  for (const v1::FailingPeer& peer : cm.failing_peers()) hosts[peer.address()];
  const auto look_in = [&](const Inventory& inventory) {
    for (const auto& device : inventory.devices) {
      for (const v1::Port& port : device->ports()) {
        for (const std::string& address : port.addresses()) {
          const auto named = hosts.find(address);
          if (named != hosts.end() && named->second.size() < limit) {
            named->second.insert(inventory.host->name());
          }
        }
      }
    }
  };
  const v1::Filter everyone;
  RETURN_IF_ERROR(
      FleetScan(context, everyone, window).Run({}, [&](const HostView& view) {
        look_in(view.inventory());
        for (const Presence* stretch : view.presence()) {
          look_in(*stretch->inventory);
        }
        return absl::OkStatus();
      }));
  for (v1::FailingPeer& peer : *cm.mutable_failing_peers()) {
    for (const std::string& host : hosts[peer.address()]) peer.add_hosts(host);
  }
  return absl::OkStatus();
}

// A tenant's own events are all that shows it that tracing was on.
std::string Summary(const v1::GetTraceSummaryResponse& response, bool tenant) {
  const std::string none =
      tenant ? ": none of this tenant's were traced." : ": not traced.";
  std::vector<std::string> parts;
  if (response.coverage().hosts_simulated() > 0)
    parts.emplace_back("[simulated]");
  const v1::AhCalls& ah = response.ah().total();
  parts.push_back(response.has_ah()
                      ? absl::StrCat("AHs: ", Grouped(ah.creates()), " made, ",
                                     Grouped(ah.destroys()), " destroyed, ",
                                     Grouped(ah.failures()), " failed.")
                      : "AHs" + none);
  const v1::CqActivity& cq = response.cq().total();
  parts.push_back(
      response.has_cq()
          ? absl::StrCat(
                "Kernel CQs: ", Grouped(cq.allocated()), " allocated",
                cq.has_failed()
                    ? absl::StrCat(", ", Grouped(cq.failed()), " failed")
                    : "",
                cq.has_polls()
                    ? absl::StrCat(", ", Count(cq.completions(), "completion"),
                                   " in ", Count(cq.polls(), "poll"), ".")
                    : ".")
          : "Kernel CQs" + std::string(tenant ? ": withheld." : none));
  const v1::CmActivity& cm = response.cm().total();
  parts.push_back(response.has_cm()
                      ? absl::StrCat("Connections: ", Grouped(cm.attempts()),
                                     " tried, ", Grouped(cm.successes()),
                                     " made, ", Grouped(cm.rejects()),
                                     " rejected, ", Grouped(cm.timeouts()),
                                     " timed out, ", Grouped(cm.errors()),
                                     " failed otherwise.")
                      : "Connections" + none);
  const bool traced =
      response.has_ah() || response.has_cq() || response.has_cm();
  if (traced && !response.coverage().complete()) {
    parts.emplace_back("These may be lower bounds: see the coverage.");
  }
  return absl::StrJoin(parts, " ");
}

}  // namespace

absl::StatusOr<v1::GetTraceSummaryResponse> GetTraceSummary(
    const QueryContext& context, const v1::GetTraceSummaryRequest& request) {
  ASSIGN_OR_RETURN(const Window window,
                   ParseWindow(request, absl::Minutes(15), context.now));
  ASSIGN_OR_RETURN(size_t limit,
                   ParseCount("limit", request.limit(), kUsualRows));
  limit = std::min(limit, kMaxRows);
  const v1::Filter& filter = request.filter();
  if (!filter.instances().empty()) {
    return BadField(
        "filter.instances",
        "a summary has all instances; Rank and QueryRange take one");
  }

  Needs needs{.counter = [](auto, auto scope, auto) { return IsTraced(scope); },
              .scope = IsTraced};
  // A tenant with no events is still known by its objects.
  if (FiltersOwners(filter)) {
    needs.Include({.counter = DeviceUsers::Required().counter});
  }
  TraceTotals totals(limit);
  FleetScan scan(context, filter, window);
  RETURN_IF_ERROR(scan.Run(needs, [&](const HostView& view) {
    return totals.Add(view, scan.coverage());
  }));
  v1::GetTraceSummaryResponse response;
  totals.Fill(response);
  if (!response.cm().failing_peers().empty()) {
    RETURN_IF_ERROR(NamePeers(context, window, limit, *response.mutable_cm()));
  }

  for (const v1::ProbeGroup& group : response.probes()) {
    if (group.dropped() == 0) continue;
    scan.coverage().Warn(absl::StrCat(
        "the probes ", Quoted(group.name()), " dropped ",
        Count(group.dropped(), "event"), ", so their counts are lower bounds"));
  }
  response.add_notes(
      "Only the kernel's own CQs are traced. Polling from user space is not "
      "visible.");
  if (context.tenant) {
    response.add_notes(
        "The kernel's CQs, the counts of tracepoints, the cost of tracing and "
        "the names of other tenants' hosts are withheld.");
  }
  if (!filter.devices().empty() || !filter.drivers().empty() ||
      !filter.ports().empty()) {
    response.add_notes(
        "The filter leaves out events that name no device, such as an address "
        "that could not be resolved.");
  }
  *response.mutable_coverage() = scan.coverage().Finish();
  response.set_summary(Summary(response, context.tenant.has_value()));
  return response;
}

}  // namespace rdmascope
