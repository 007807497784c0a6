#include "aggregator/diagnosis/retelling.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "aggregator/diagnosis/rulebook.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/query/tenant_history.h"
#include "aggregator/query/timestamps.h"
#include "aggregator/query/wording.h"
#include "common/tls/certificate.h"

namespace rdmascope {
namespace {

constexpr char kLeak[] = "leak";
constexpr char kIdTime[] = "%E4Y%m%d-%H%M%S";
constexpr char kIdMark[] = "-t";

// The changes that are the machine's, and no tenant's.
constexpr absl::string_view kMachineChanges[] = {"reboot", "firmware", "driver",
                                                 "kernel"};

const Kind& KindOf(const std::string& name) {
  static const auto& defaults = *new Rules;
  static const auto& rule =
      *new Kind{.name = "operator_rule",
                .title = "One of the operator's rules",
                .advice = "Ask the operator, and give this incident's id."};
  const auto kind = defaults.book().kinds.find(name);
  return kind == defaults.book().kinds.end() ? rule : kind->second;
}

template <typename List>
bool Has(const List& list, absl::string_view name) {
  return std::find(std::begin(list), std::end(list), name) != std::end(list);
}

// A leak's tenants are all who use its device. Only its subject, "TYPE of
// TENANT/JOB", says whose it is; if that fits two sources, it is neither's.
bool IsOwnLeak(const v1::Finding& finding, const v1::Incident& incident,
               const std::string& tenant) {
  const size_t of = finding.subject().find(" of ");
  if (finding.kind() != kLeak || of == std::string::npos) return false;
  const std::string owner = finding.subject().substr(of + 4) + "/";
  return Has(incident.source_tenants(), tenant) &&
         std::ranges::all_of(incident.source_tenants(),
                             [&](const std::string& source) {
                               return absl::StartsWith(owner, source + "/") ==
                                      (source == tenant);
                             });
}

// The port's own past and its peers' levels may be of others' traffic, and so
// may the readings before the onset. QueryRange has those that are not.
void AddEvidence(const v1::Finding& finding, bool own_leak, v1::Finding& told) {
  if (told.kind() != finding.kind() || (finding.port() == 0 && !own_leak)) {
    return;
  }
  for (const v1::Evidence& evidence : finding.evidence()) {
    // It would give the device's total away.
    if (evidence.name() == "time_to_limit") continue;
    v1::Evidence& kept = *told.add_evidence();
    kept.set_name(evidence.name());
    kept.set_unit(evidence.unit());
    if (evidence.has_value()) kept.set_value(evidence.value());
  }
}

std::string Sentence(const v1::Finding& told) {
  std::vector<std::string> figures;
  for (const v1::Evidence& evidence : told.evidence()) {
    if (!evidence.has_value()) continue;
    figures.push_back(
        absl::StrCat(evidence.name(), " at ", Rounded(evidence.value()),
                     evidence.unit().empty() ? "" : " ", evidence.unit()));
  }
  return absl::StrCat(
      told.host(), told.device().empty() ? "" : " ", told.device(),
      told.port() == 0 ? "" : absl::StrCat(" port ", told.port()),
      told.role() == v1::FINDING_ROLE_SOURCE ? " shows " : " suffers from ",
      told.kind(), figures.empty() ? "" : ", with ",
      absl::StrJoin(figures, " and "), ".");
}

v1::Finding RetoldFinding(const v1::Finding& finding,
                          const v1::Incident& incident,
                          const std::string& tenant) {
  const bool own_leak = IsOwnLeak(finding, incident, tenant);
  v1::Finding told;
  told.set_kind(TenantsKind(finding.kind()));
  told.set_role(finding.role());
  told.set_host(finding.host());
  told.set_host_id(finding.host_id());
  told.set_device(finding.device());
  told.set_port(finding.port());
  if (!finding.subject().empty()) {
    told.set_subject(own_leak ? finding.subject() : kWithheld);
  }
  told.add_tenants(tenant);
  // A finding does not say which of its jobs is whose.
  if (finding.tenants_size() == 1 && finding.tenants(0) == tenant) {
    *told.mutable_jobs() = finding.jobs();
  } else {
    told.add_jobs(kWithheld);
  }
  told.set_severity(finding.severity());
  *told.mutable_onset_time() = finding.onset_time();
  if (finding.has_end_time()) *told.mutable_end_time() = finding.end_time();
  AddEvidence(finding, own_leak, told);
  told.set_summary(Sentence(told));
  return told;
}

// Sets what follows from the findings that were kept.
void SumUp(const v1::Incident& incident, v1::Incident& told) {
  std::set<std::string> hosts;
  std::set<std::string> jobs;
  for (const v1::Finding& finding : told.findings()) {
    hosts.insert(finding.host());
    jobs.insert(finding.jobs().begin(), finding.jobs().end());
  }
  told.mutable_hosts()->Assign(hosts.begin(), hosts.end());
  told.mutable_jobs()->Assign(jobs.begin(), jobs.end());
  told.set_host_count(hosts.size());
  told.set_finding_count(told.findings_size());
  told.set_scope("host/" + told.findings(0).host());
  told.set_severity(
      std::ranges::max(told.findings(), {}, &v1::Finding::severity).severity());
  *told.mutable_onset_time() =
      std::ranges::min(told.findings(), {}, [](const v1::Finding& finding) {
        return ToUnixMs(finding.onset_time());
      }).onset_time();
  // The rest may be from before the tenant came.
  for (const char* name : {"driver", "firmware"}) {
    const auto label = incident.shared_labels().find(name);
    if (label != incident.shared_labels().end()) {
      told.mutable_shared_labels()->insert(*label);
    }
  }
  for (const v1::Change& change : incident.changes()) {
    v1::Change kept;
    for (const std::string& host : change.hosts()) {
      if (hosts.contains(host)) kept.add_hosts(host);
    }
    if (kept.hosts().empty() || !Has(kMachineChanges, change.kind())) continue;
    *kept.mutable_time() = change.time();
    kept.set_kind(change.kind());
    kept.set_summary(change.summary());
    kept.set_host_count(kept.hosts_size());
    *told.add_changes() = std::move(kept);
  }
}

void Narrate(v1::Incident& told) {
  const Kind& kind = KindOf(told.kind());
  told.set_advice(kind.advice);
  told.set_summary(absl::StrCat(
      told.simulated() ? "[simulated] " : "", kind.title, ": ",
      told.findings().empty()
          ? "it touched " + told.tenants(0) + ", in a place that was not kept."
          : told.findings(0).summary(),
      told.findings_size() > 1
          ? absl::StrCat(" In all: ", Count(told.findings_size(), "finding"),
                         ", on ", Count(told.host_count(), "host"), ".")
          : "",
      " Anything of other tenants, or elsewhere, is withheld."));
  const auto note = [&](const google::protobuf::Timestamp& time,
                        const char* text) {
    v1::TimelineEntry& entry = *told.add_timeline();
    *entry.mutable_time() = time;
    entry.set_text(text);
  };
  note(told.onset_time(), "Began.");
  note(told.open_time(), "Opened.");
  if (told.has_clear_time()) note(told.clear_time(), "Cleared.");
  std::stable_sort(told.mutable_timeline()->pointer_begin(),
                   told.mutable_timeline()->pointer_end(),
                   [](const auto* a, const auto* b) {
                     return ToUnixMs(a->time()) < ToUnixMs(b->time());
                   });
}

}  // namespace

bool IsTenants(const v1::Finding& finding, const v1::Incident& incident,
               const std::string& tenant) {
  return finding.kind() == kLeak ? IsOwnLeak(finding, incident, tenant)
                                 : Has(finding.tenants(), tenant);
}

bool Concerns(const v1::Incident& incident, const std::string& tenant) {
  if (Has(incident.source_tenants(), tenant)) return true;
  bool neighbour = incident.kind() == kLeak;
  for (const v1::Finding& finding : incident.findings()) {
    if (IsTenants(finding, incident, tenant)) return true;
    neighbour |= Has(finding.tenants(), tenant);
  }
  // It has since left, or its findings are past those that are kept.
  return !neighbour && Has(incident.tenants(), tenant);
}

v1::Incident Retold(const v1::Incident& incident, const std::string& tenant,
                    uint64_t log_id) {
  const bool source = Has(incident.source_tenants(), tenant);
  v1::Incident told;
  told.set_id(TenantsId(incident, log_id));
  told.set_kind(TenantsKind(incident.kind()));
  told.set_scope(kWithheld);
  told.set_state(incident.state());
  told.set_severity(incident.severity());
  told.set_simulated(incident.simulated());
  *told.mutable_onset_time() = incident.onset_time();
  *told.mutable_open_time() = incident.open_time();
  *told.mutable_update_time() = incident.update_time();
  if (incident.has_end_time()) *told.mutable_end_time() = incident.end_time();
  if (incident.has_clear_time()) {
    *told.mutable_clear_time() = incident.clear_time();
  }
  told.add_tenants(tenant);
  told.add_source_tenants(source ? tenant : kWithheld);
  // Their ids are the operator's own words.
  if (!incident.silenced_by().empty()) told.add_silenced_by(kWithheld);
  for (const v1::Finding& finding : incident.findings()) {
    if (IsTenants(finding, incident, tenant)) {
      *told.add_findings() = RetoldFinding(finding, incident, tenant);
    }
  }
  if (told.findings().empty()) {
    told.add_hosts(kWithheld);
    told.add_jobs(kWithheld);
  } else {
    SumUp(incident, told);
    // It learns that it has no room, and not that a neighbour leaks.
    if (told.kind() == kLeak && !source) told.set_kind(told.findings(0).kind());
  }
  Narrate(told);
  return told;
}

std::string TenantsId(const v1::Incident& incident, uint64_t log_id) {
  return absl::StrCat(
      absl::FormatTime(kIdTime, FromProto(incident.open_time()),
                       absl::UTCTimeZone()),
      kIdMark,
      absl::BytesToHexString(
          Sha256(absl::StrCat("id\n", log_id, "\n", incident.id()))
              .substr(0, 6)));
}

std::optional<absl::Time> OpenTimeOfTenantsId(absl::string_view id) {
  const size_t mark = id.find(kIdMark);
  absl::Time time;
  if (mark == absl::string_view::npos ||
      !absl::ParseTime(kIdTime, id.substr(0, mark), &time, nullptr)) {
    return std::nullopt;
  }
  return time;
}

std::string TenantsKind(const std::string& kind) { return KindOf(kind).name; }

}  // namespace rdmascope
