#include "aggregator/incidents/incident.h"

#include <algorithm>
#include <string>
#include <utility>

namespace rdmascope {
namespace {

constexpr int kListedFindings = 5;
// Of hosts, tenants or jobs.
constexpr int kListedNames = 20;

template <typename List, typename Value>
bool Has(const List& list, const Value& value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

template <typename List>
bool HasAny(const List& list, const List& values) {
  return std::any_of(values.begin(), values.end(),
                     [&](const auto& value) { return Has(list, value); });
}

template <typename List>
void Truncate(List& list, int size) {
  if (list.size() > size) list.DeleteSubrange(size, list.size() - size);
}

v1::Finding PlaceOf(const v1::Finding& finding) {
  v1::Finding place;
  place.set_kind(finding.kind());
  place.set_role(finding.role());
  place.set_severity(finding.severity());
  place.set_host(finding.host());
  place.set_host_id(finding.host_id());
  place.set_device(finding.device());
  place.set_port(finding.port());
  place.set_subject(finding.subject());
  return place;
}

bool IsAt(const v1::Finding& finding, const v1::Filter& filter) {
  return (filter.hosts().empty() || Has(filter.hosts(), finding.host()) ||
          Has(filter.hosts(), finding.host_id())) &&
         (filter.devices().empty() || finding.device().empty() ||
          Has(filter.devices(), finding.device())) &&
         (filter.ports().empty() || finding.port() == 0 ||
          Has(filter.ports(), finding.port())) &&
         (filter.instances().empty() ||
          Has(filter.instances(), finding.subject()));
}

bool MatchesPlace(const v1::Incident& incident, const v1::Filter& filter) {
  const auto& findings = incident.findings();
  if (filter.hosts().empty() && filter.devices().empty() &&
      filter.ports().empty() && filter.instances().empty()) {
    return true;
  }
  if (std::any_of(findings.begin(), findings.end(),
                  [&](const auto& finding) { return IsAt(finding, filter); })) {
    return true;
  }
  // Of a host whose findings were not kept, only the name is known.
  return std::any_of(
      filter.hosts().begin(), filter.hosts().end(), [&](const auto& host) {
        return Has(incident.hosts(), host) &&
               std::none_of(findings.begin(), findings.end(),
                            [&](const auto& at) { return at.host() == host; });
      });
}

bool MatchesLabels(const v1::Incident& incident, const v1::Filter& filter) {
  const auto& shared = incident.shared_labels();
  for (const auto& wanted : filter.labels()) {
    const auto label = shared.find(wanted.first);
    if (label == shared.end() || label->second != wanted.second) return false;
  }
  const auto driver = shared.find("driver");
  return filter.drivers().empty() ||
         (driver != shared.end() && Has(filter.drivers(), driver->second));
}

}  // namespace

const std::vector<absl::string_view>& SeverityNames() {
  static const auto& names =
      *new std::vector<absl::string_view>{"info", "warning", "critical"};
  return names;
}

absl::string_view SeverityName(v1::Severity severity) {
  return SeverityNames()[std::clamp(severity, v1::SEVERITY_INFO,
                                    v1::SEVERITY_CRITICAL) -
                         1];
}

v1::Incident Abridged(v1::Incident incident) {
  Truncate(*incident.mutable_findings(), kListedFindings);
  incident = Outline(std::move(incident));
  for (auto* names :
       {incident.mutable_hosts(), incident.mutable_source_tenants(),
        incident.mutable_tenants(), incident.mutable_jobs()}) {
    Truncate(*names, kListedNames);
  }
  for (v1::Finding& finding : *incident.mutable_findings()) {
    Truncate(*finding.mutable_tenants(), kListedNames);
    Truncate(*finding.mutable_jobs(), kListedNames);
  }
  return incident;
}

v1::Incident Outline(v1::Incident incident) {
  incident.set_host_count(
      std::max<uint32_t>(incident.host_count(), incident.hosts_size()));
  int index = 0;
  for (v1::Finding& finding : *incident.mutable_findings()) {
    if (++index > kListedFindings) finding = PlaceOf(finding);
    for (v1::Evidence& evidence : *finding.mutable_evidence()) {
      evidence.clear_points();
    }
  }
  return incident;
}

bool Matches(const v1::Incident& incident, const v1::Filter& filter) {
  return (filter.tenants().empty() ||
          HasAny(incident.tenants(), filter.tenants()) ||
          HasAny(incident.source_tenants(), filter.tenants())) &&
         (filter.jobs().empty() || HasAny(incident.jobs(), filter.jobs())) &&
         MatchesLabels(incident, filter) && MatchesPlace(incident, filter);
}

}  // namespace rdmascope
