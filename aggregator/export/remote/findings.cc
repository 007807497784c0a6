#include "aggregator/export/remote/findings.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "aggregator/export/vocabulary.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/query/timestamps.h"
#include "common/metrics/vocabulary.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

void AddFinding(const v1::Incident& incident, const v1::Finding& finding,
                MetricSink& out) {
  MetricLabels labels =
      PlaceLabels(finding.device(), finding.port(),
                  absl::StrJoin(finding.tenants(), ","), "", "");
  labels.insert(labels.end(),
                {{"host", finding.host()},
                 {"host_id",
                  finding.host_id() == finding.host() ? "" : finding.host_id()},
                 {"kind", finding.kind()},
                 {"role", finding.role() == v1::FINDING_ROLE_SOURCE ? "source"
                                                                    : "victim"},
                 {"subject", finding.subject()},
                 {"incident_kind", incident.kind()},
                 {"scope", incident.scope()},
                 SimulatedLabel(incident.simulated())});
  out.Add({"rdma_finding_active", "A finding of an open incident."}, labels, 1);
}

void AddIfOpen(const v1::Incident& incident, UnixMs time, MetricSink& out) {
  if (time < ToUnixMs(incident.open_time()) ||
      (!IsOpen(incident) && ToUnixMs(incident.clear_time()) <= time)) {
    return;
  }
  AddOpenIncident(incident, out);
  for (const v1::Finding& finding : incident.findings()) {
    if (ToUnixMs(finding.onset_time()) <= time &&
        (!finding.has_end_time() || time <= ToUnixMs(finding.end_time()))) {
      AddFinding(incident, finding, out);
    }
  }
}

}  // namespace

absl::StatusOr<WindowReading> ReadFindings(const IncidentLog& log,
                                           Window window) {
  std::vector<v1::Incident> incidents;
  RETURN_IF_ERROR(log.List(
      absl::FromUnixMillis(window.start), absl::FromUnixMillis(window.end), {},
      [&](const v1::Incident& outline) {
        ASSIGN_OR_RETURN(incidents.emplace_back(), log.Get(outline.id()));
        for (v1::Finding& finding : *incidents.back().mutable_findings()) {
          finding.clear_evidence();
        }
        return absl::OkStatus();
      }));
  return WindowReading{
      .attendance = {.heard = window.end},
      .levels = [all = std::move(incidents)](UnixMs time, MetricSink& out) {
        out.Add({"rdma_cell_info", "An aggregator that writes here."}, {}, 1);
        for (const v1::Incident& incident : all) AddIfOpen(incident, time, out);
        return true;
      }};
}

}  // namespace rdmascope
