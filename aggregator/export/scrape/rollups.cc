#include "aggregator/export/scrape/rollups.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/export/vocabulary.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/queries.h"
#include "common/metrics/vocabulary.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr int kWindowSeconds = 300;

constexpr const char* kFleetSignals[] = {
    "tx_bytes",   "rx_bytes",       "cnp_sent",   "cnp_received",
    "pause_sent", "pause_received", "retransmits"};

// How far a roll-up can be trusted.
struct Standing {
  bool complete = false;
  bool truncated = false;
};

class CellSink final : public MetricSink {
 public:
  CellSink(const std::string& cell, MetricSink& out) : cell_(cell), out_(out) {}

  void Add(const Metric& metric, const MetricLabels& labels,
           double value) override {
    MetricLabels all = {{"cell", cell_}};
    all.insert(all.end(), labels.begin(), labels.end());
    out_.Add(metric, all, value);
  }

 private:
  const std::string& cell_;
  MetricSink& out_;
};

absl::StatusOr<Standing> AddHosts(const QueryContext& context,
                                  MetricSink& out) {
  // By state, and by whether they are simulated.
  std::map<std::pair<v1::HostState, bool>, int> hosts = {
      {{v1::HOST_STATE_ACTIVE, false}, 0},
      {{v1::HOST_STATE_SILENT, false}, 0},
      {{v1::HOST_STATE_MAINTENANCE, false}, 0}};
  const UnixMs now = absl::ToUnixMillis(context.now);
  const v1::Filter all;
  FleetScan scan(context, all, {now - int64_t{kWindowSeconds} * 1000, now});
  RETURN_IF_ERROR(scan.Run({}, [&](const HostView& view) {
    if (hosts.contains({view.state(), false})) {
      ++hosts[{view.state(), view.host().simulated()}];
    }
    return absl::OkStatus();
  }));
  for (const auto& [kind, count] : hosts) {
    out.Add({"rdma_fleet_hosts", "Hosts that have not departed or retired."},
            {{"state", StateName(kind.first)}, SimulatedLabel(kind.second)},
            count);
  }
  return Standing{.complete = scan.coverage().Finish().warnings().empty()};
}

absl::StatusOr<Standing> AddRate(const QueryContext& context,
                                 const char* signal, MetricSink& out) {
  v1::RankRequest request;
  request.set_signal(signal);
  request.add_group_by("fleet");
  request.mutable_window()->set_seconds(kWindowSeconds);
  ASSIGN_OR_RETURN(const v1::RankResponse response, Rank(context, request));
  Standing standing{.complete = response.coverage().complete()};
  for (const v1::RankEntry& entry : response.entries()) {
    out.Add({absl::StrCat("rdma_fleet_", signal, "_per_second"),
             absl::StrCat("Over all ports and the last 5 minutes. ",
                          FindSignal(signal)->description)},
            {SimulatedLabel(entry.simulated())}, entry.value());
    standing.complete &= !entry.partial();
  }
  return standing;
}

absl::StatusOr<Standing> AddTenants(const QueryContext& context,
                                    MetricSink& out) {
  v1::ListResourceUsageRequest request;
  request.set_page_size(kMaxRollupTenants);
  ASSIGN_OR_RETURN(const v1::ListResourceUsageResponse response,
                   ListResourceUsage(context, request));
  for (const v1::ResourceUsage& usage : response.usage()) {
    const auto tenant = usage.group().find("tenant");
    if (tenant == usage.group().end()) continue;
    const MetricLabels labels = {{"tenant", tenant->second},
                                 SimulatedLabel(usage.simulated())};
    AddObjects({"rdma_tenant_resources",
                "Live verbs objects of one tenant, on all hosts."},
               labels, usage.counts(), out);
    for (const std::string& type : usage.incomplete_types()) {
      out.Add({"rdma_tenant_resources_incomplete",
               "Some of the tenant's devices could not count this type."},
              {labels[0], labels[1], {"type", type}}, 1);
    }
  }
  return Standing{.complete = response.coverage().complete(),
                  .truncated = !response.next_page_token().empty()};
}

absl::StatusOr<Standing> AddIncidents(const IncidentLister& list,
                                      MetricSink& out) {
  v1::ListIncidentsRequest request;
  request.set_state("open");
  request.set_page_size(kMaxRollupIncidents);
  request.mutable_window()->set_seconds(kWindowSeconds);
  ASSIGN_OR_RETURN(const v1::ListIncidentsResponse response, list(request));
  const auto& open = response.incidents();
  // Those that a tenant is told of may differ only in what is withheld.
  std::map<std::pair<std::string, std::string>, const v1::Incident*> worst;
  for (const v1::Incident& incident : open) {
    worst.try_emplace({incident.kind(), incident.scope()}, &incident);
  }
  for (const auto& [name, incident] : worst) AddOpenIncident(*incident, out);

  for (const absl::string_view severity : SeverityNames()) {
    for (const bool silenced : {false, true}) {
      out.Add({"rdma_fleet_incidents", "Open incidents."},
              {{"severity", std::string(severity)},
               {"silenced", silenced ? "true" : "false"}},
              static_cast<double>(
                  std::ranges::count_if(open, [&](const v1::Incident& one) {
                    return SeverityName(one.severity()) == severity &&
                           one.silenced_by().empty() != silenced;
                  })));
    }
  }
  return Standing{.complete = response.coverage().complete(),
                  .truncated = !response.next_page_token().empty()};
}

void AddStanding(const char* rollup, const absl::StatusOr<Standing>& standing,
                 MetricSink& out) {
  const MetricLabels labels = {{"rollup", rollup}};
  out.Add({"rdmascope_rollup_success",
           "0 if a roll-up is absent because it failed or ran out of time."},
          labels, standing.ok() ? 1 : 0);
  if (!standing.ok()) return;
  out.Add({"rdmascope_rollup_complete",
           "0 if its coverage is not complete, as when hosts are silent."},
          labels, standing->complete ? 1 : 0);
  out.Add({"rdmascope_rollup_truncated",
           "1 if it has reached its bound, and so leaves some out."},
          labels, standing->truncated ? 1 : 0);
}

}  // namespace

// The cheapest and most needed come first, in case time runs out.
void AddRollups(const QueryContext& context, const std::string& cell,
                const IncidentLister& list_incidents, MetricSink& out) {
  CellSink of_cell(cell, out);
  AddStanding("incidents", AddIncidents(list_incidents, of_cell), of_cell);
  AddStanding("hosts", AddHosts(context, of_cell), of_cell);
  AddStanding("tenants", AddTenants(context, of_cell), of_cell);
  for (const char* signal : kFleetSignals) {
    AddStanding(signal, AddRate(context, signal, of_cell), of_cell);
  }
}

void AddFailedRollups(const std::string& cell, MetricSink& out) {
  CellSink of_cell(cell, out);
  const absl::Status failed = absl::CancelledError();
  for (const char* name : {"incidents", "hosts", "tenants"}) {
    AddStanding(name, failed, of_cell);
  }
  for (const char* name : kFleetSignals) AddStanding(name, failed, of_cell);
}

}  // namespace rdmascope
