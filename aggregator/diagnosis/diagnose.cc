#include "aggregator/diagnosis/diagnose.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "aggregator/diagnosis/backtest.h"
#include "aggregator/diagnosis/footprint.h"
#include "aggregator/diagnosis/port_checks.h"
#include "aggregator/diagnosis/retelling.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/history_scan.h"
#include "aggregator/query/tenant_history.h"
#include "aggregator/query/timestamps.h"
#include "aggregator/query/top_rows.h"
#include "aggregator/query/wording.h"
#include "aggregator/store/store.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxIncidents = 20;

// How long after its onset a fault may take to open an incident.
constexpr int64_t kOpensWithinMs = 5 * 60'000;

// Signals of which a single event can end a job, and what each counts.
constexpr std::pair<absl::string_view, absl::string_view> kGraveSigns[] = {
    {"link_downs", "A link went down"},
    {"port_down_events", "A port stopped being active"},
    {"device_fatal_events", "A device failed"},
    {"fatal_errors", "A device had a fatal error"},
    {"retries_exceeded", "A queue pair ran out of retries"}};

// `Fault` is an Incident or a Finding.
template <typename Fault>
Window TimeOfFault(const Fault& fault, UnixMs end_if_unset) {
  return {ToUnixMs(fault.onset_time()) - 1,
          fault.has_end_time() ? ToUnixMs(fault.end_time()) : end_if_unset};
}

// The hosts that the question is about, and how they were used.
class Subject {
 public:
  Subject(const v1::Filter& filter, const std::optional<std::string>& tenant,
          uint64_t log_id)
      : filter_(filter), tenant_(tenant), log_id_(log_id) {}

  void Add(const HostView& view, Footprint footprint) {
    ids_.emplace(view.host().name(), view.host().id());
    names_[view.host().id()] = view.host().name();
    hosts_[view.host().id()] = std::move(footprint);
  }

  size_t hosts() const { return hosts_.size(); }

  // An outline is enough.
  bool MayBeTouchedBy(const v1::Incident& incident) const {
    return std::ranges::any_of(
               incident.hosts(),
               [&](const auto& name) { return ids_.contains(name); }) ||
           std::ranges::any_of(incident.findings(), [&](const auto& finding) {
             return hosts_.contains(finding.host_id());
           });
  }

  // Nothing unless it touched them. `incident` must be whole.
  std::optional<v1::Incident> Tell(v1::Incident incident) const {
    bool touched = TouchedByUnplaced(incident) &&
                   (!tenant_ || Concerns(incident, *tenant_));
    for (v1::Finding& finding : *incident.mutable_findings()) {
      if (!TouchedBy(finding, incident)) continue;
      // A finding has its last users, and a fault may have ended the job. One
      // with a subject may be another's own.
      if (tenant_ && finding.subject().empty() &&
          !IsTenants(finding, incident, *tenant_)) {
        finding.add_tenants(*tenant_);
        finding.add_tenants(kWithheld);
        // Its figures and the host's name may be from after they left.
        finding.clear_evidence();
        finding.set_host(names_.at(finding.host_id()));
      }
      touched |= !tenant_ || IsTenants(finding, incident, *tenant_);
    }
    if (!touched) return std::nullopt;
    if (!tenant_) return incident;
    return Retold(incident, *tenant_, log_id_);
  }

 private:
  static Window TimeOfIncident(const v1::Incident& incident) {
    return TimeOfFault(incident, std::numeric_limits<UnixMs>::max());
  }

  bool TouchedBy(const v1::Finding& finding,
                 const v1::Incident& incident) const {
    const auto host = hosts_.find(finding.host_id());
    const bool on_port =
        filter_.ports().empty() || finding.port() == 0 ||
        std::ranges::count(filter_.ports(), finding.port()) > 0;
    return host != hosts_.end() && on_port &&
           host->second.Uses(
               finding.device(),
               TimeOfFault(finding, TimeOfIncident(incident).end));
  }

  // Of a host whose findings were not kept, only the name is known.
  bool TouchedByUnplaced(const v1::Incident& incident) const {
    std::set<std::string> unplaced(incident.hosts().begin(),
                                   incident.hosts().end());
    for (const v1::Finding& finding : incident.findings()) {
      unplaced.erase(finding.host());
    }
    return std::ranges::any_of(unplaced, [&](const std::string& name) {
      const auto [first, last] = ids_.equal_range(name);
      return std::any_of(first, last, [&](const auto& named) {
        return hosts_.at(named.second).Uses("", TimeOfIncident(incident));
      });
    });
  }

  const v1::Filter& filter_;
  const std::optional<std::string>& tenant_;
  const uint64_t log_id_;
  std::map<std::string, Footprint> hosts_;       // By id.
  std::map<std::string, std::string> names_;     // By id.
  std::multimap<std::string, std::string> ids_;  // By name.
};

// A cause that shows late joins an incident of another kind.
bool IsNetworkFault(const v1::Incident& incident, const Detection& detection) {
  return detection.network_kinds.contains(incident.kind()) ||
         std::ranges::any_of(incident.findings(), [&](const auto& finding) {
           return detection.network_kinds.contains(finding.kind());
         });
}

void Offer(const v1::Incident& incident, TopRows<v1::Incident>& rows) {
  rows.Add(SortKey()
               .Descending(incident.severity())
               .Ascending(ToUnixMs(incident.onset_time()))
               .Text(incident.id()),
           Abridged(incident));
}

absl::Status AddLogged(const Detection& detection, const Subject& subject,
                       Window window, v1::DiagnoseResponse& response) {
  std::vector<std::string> ids;
  RETURN_IF_ERROR(detection.log.List(absl::FromUnixMillis(window.start),
                                     absl::FromUnixMillis(window.end), {},
                                     [&](const v1::Incident& outline) {
                                       if (subject.MayBeTouchedBy(outline))
                                         ids.push_back(outline.id());
                                       return absl::OkStatus();
                                     }));
  TopRows<v1::Incident> network(kMaxIncidents);
  TopRows<v1::Incident> others(kMaxIncidents);
  for (const std::string& id : ids) {
    ASSIGN_OR_RETURN(const v1::Incident incident, detection.log.Get(id));
    if (const auto told = subject.Tell(incident)) {
      Offer(*told, IsNetworkFault(incident, detection) ? network : others);
    }
  }
  network.MoveTo(*response.mutable_incidents());
  others.MoveTo(*response.mutable_other_incidents());
  return absl::OkStatus();
}

absl::Status AddBacktested(const QueryContext& context,
                           const Detection& detection, const Subject& subject,
                           Window window, v1::DiagnoseResponse& response) {
  const auto incidents = detection.backtest(context, window);
  if (absl::IsCancelled(incidents.status())) return incidents.status();
  if (!incidents.ok()) {
    response.add_blind_spots(absl::StrCat(
        "Readings that came late, or while the aggregator was down, were not "
        "judged: ",
        context.tenant ? kWithheld : incidents.status().message(), "."));
    return absl::OkStatus();
  }
  TopRows<v1::Incident> network(kMaxIncidents);
  for (const v1::Incident& incident : *incidents) {
    if (!IsNetworkFault(incident, detection)) continue;
    if (const auto told = subject.Tell(incident)) Offer(*told, network);
  }
  network.MoveTo(*response.mutable_incidents());
  return absl::OkStatus();
}

void AddBlindSpots(const v1::Coverage& coverage,
                   v1::DiagnoseResponse& response) {
  const auto say = [&](const auto&... parts) {
    response.add_blind_spots(absl::StrCat(parts..., "."));
  };
  const auto say_rest = [&](uint32_t count, size_t said, const char* what) {
    if (count > said) say("And ", Count(count - said, "more host"), what);
  };
  for (const v1::SilentHost& silent : coverage.silent()) {
    say(silent.host(), " was silent",
        silent.has_last_report_time()
            ? " after " + FormatUnixMs(ToUnixMs(silent.last_report_time()))
            : "");
  }
  say_rest(coverage.hosts_silent(), coverage.silent_size(), " fell silent");
  for (const std::string& gap : coverage.gaps()) say(gap);
  say_rest(coverage.hosts_with_gaps(), coverage.gaps_size(), " had gaps");
  std::set<std::string> blind_hosts;
  for (const v1::BlindSpot& spot : coverage.blind()) {
    const v1::Problem& problem = spot.problem();
    blind_hosts.insert(spot.host());
    say("The source ", spot.source(), " was blind on ", spot.host(),
        problem.device().empty() ? "" : " ", problem.device(), ": ",
        problem.cause());
  }
  say_rest(coverage.hosts_blind(), blind_hosts.size(), " had blind sources");
  if (coverage.counters_saturated() > 0) {
    say(Count(coverage.counters_saturated(), "counter"),
        " stuck at the maximum, and showed nothing more");
  }
  if (coverage.counter_resets() > 0) {
    say("The time around ", Count(coverage.counter_resets(), "counter reset"),
        " is unknown");
  }
  for (const std::string& warning : coverage.warnings()) say(warning);
}

// For when no incident accounts for them. They go first, as the summary quotes
// the first blind spot.
void AddGraveSigns(v1::DiagnoseResponse& response) {
  auto& spots = *response.mutable_blind_spots();
  const int others = spots.size();
  for (const auto& [signal, what] : kGraveSigns) {
    for (const v1::Check& check : response.checks()) {
      if (check.signal() != signal || check.total() == 0) continue;
      spots.Add(absl::StrCat(
          what, " on ", check.peak_host(), " ", check.peak_device(), " by ",
          FormatUnixMs(ToUnixMs(check.peak_time())), " (",
          Count(std::llround(check.total()), "time"),
          " on all the ports in question): too little for an incident, but "
          "enough to end a job."));
    }
  }
  std::rotate(spots.begin(), spots.begin() + others, spots.end());
}

// " and 2 other hosts", after the first of `hosts`.
std::string AndOthers(size_t hosts) {
  return hosts > 1 ? " and " + Count(hosts - 1, "other host") : "";
}

// `unlogged`: its incidents are not from the log. `fresh`: the window ends now.
void PassVerdict(uint64_t ports, bool unlogged, bool fresh,
                 v1::DiagnoseResponse& response) {
  const v1::Coverage& coverage = response.coverage();
  std::string text = coverage.hosts_simulated() > 0 ? "[simulated] " : "";
  if (!response.incidents().empty()) {
    response.set_verdict(v1::VERDICT_YES);
    absl::StrAppend(
        &text, "Yes. ",
        absl::StripPrefix(response.incidents(0).summary(), "[simulated] "));
    if (unlogged) {
      text +=
          " This was found in stored history, and was no incident at the time.";
    }
  } else if (!response.blind_spots().empty()) {
    response.set_verdict(v1::VERDICT_UNKNOWN);
    absl::StrAppend(&text,
                    "Unknown: no fault of the network was found, but one could "
                    "have been missed. ",
                    response.blind_spots(0));
  } else {
    response.set_verdict(v1::VERDICT_NO);
    absl::StrAppend(
        &text, "No: the detectors find no fault of the network on the ",
        Count(ports, "port"), " of ", Count(coverage.hosts_asked(), "host"),
        " in question, all of which were observed.");
    if (fresh) text += " One that has only just begun would not show yet.";
  }
  if (response.incidents().empty() && !response.other_incidents().empty()) {
    absl::StrAppend(&text,
                    " See also: ", response.other_incidents(0).summary());
  }
  response.set_summary(text);
}

}  // namespace

Detection Detection::By(const Rules& rules, const IncidentLog& log) {
  Detection detection{
      .log = log,
      .disabled_kinds = rules.unwatched_network_faults(),
      .backtest = [rules](const QueryContext& context, Window window) {
        return Backtest(context, rules, window);
      }};
  for (const std::string& kind : rules.kinds()) {
    if (rules.IsNetworkFault(kind)) detection.network_kinds.insert(kind);
  }
  return detection;
}

absl::StatusOr<v1::DiagnoseResponse> Diagnose(
    const QueryContext& context, const Detection& detection,
    const v1::DiagnoseRequest& request) {
  ASSIGN_OR_RETURN(const Window window,
                   ParseWindow(request, absl::Hours(1), context.now));
  v1::Filter filter = request.filter();
  if (context.tenant && filter.tenants().empty()) {
    filter.add_tenants(*context.tenant);
  }
  if (!filter.instances().empty()) {
    return BadField("filter.instances",
                    "ask about hosts, devices, tenants or jobs");
  }

  // The scan's own coverage is of all who might have been meant; this is of
  // those who were.
  CoverageBuilder coverage = CoverageOf(context, window, filter);
  Subject subject(filter, context.tenant, detection.log.id());
  PortChecks checks;
  std::vector<std::string> unseen_hosts;
  // By the time of their first report, the latest first.
  std::multimap<UnixMs, std::string, std::greater<>> late_hosts;
  Needs needs{.counter = checks.Required().counter};
  needs.Include({.counter = DeviceUsers::Required().counter});
  FleetScan scan(context, filter, window);
  RETURN_IF_ERROR(scan.Run(needs, [&](const HostView& view) {
    ASSIGN_OR_RETURN(Footprint footprint, Footprint::Of(context, view));
    if (footprint.may_be_more) unseen_hosts.push_back(view.host().name());
    if (footprint.unobserved_until) {
      late_hosts.emplace(*footprint.unobserved_until, view.host().name());
    }
    if (!footprint.devices.empty()) {
      RETURN_IF_ERROR(checks.Add(view, footprint, coverage));
      subject.Add(view, std::move(footprint));
    } else if (!FiltersOwners(filter)) {
      // It has no device, if its agent can tell.
      coverage.AddHost(
          view, {.scope = [](auto name) { return name == scope::kStatus; }});
      coverage.AddHostWithoutSignal(view);
    }
    return absl::OkStatus();
  }));
  const v1::Coverage so_far = coverage.Finish();
  const v1::Coverage scanned = scan.coverage().Finish();
  for (const std::string& warning : scanned.warnings()) {
    if (std::ranges::count(so_far.warnings(), warning) == 0)
      coverage.Warn(warning);
  }

  v1::DiagnoseResponse response;
  *response.mutable_coverage() = coverage.Finish();
  AddBlindSpots(response.coverage(), response);
  checks.Finish(response);
  if (checks.ports() == 0) {
    response.add_blind_spots(
        "No port that matches the filter was seen in use in this window.");
  }
  if (!late_hosts.empty()) {
    const auto& [first_report, host] = *late_hosts.begin();
    response.add_blind_spots(
        absl::StrCat(host, AndOthers(late_hosts.size()),
                     " ran unobserved before reporting for the first time: ask "
                     "about the time from ",
                     FormatUnixMs(first_report), "."));
  }
  if (!unseen_hosts.empty()) {
    response.add_blind_spots(
        absl::StrCat("They may also have been on ", unseen_hosts[0],
                     AndOthers(unseen_hosts.size()),
                     ", whose users could not always be seen."));
  }
  if (!detection.disabled_kinds.empty()) {
    std::vector<std::string> kinds = detection.disabled_kinds;
    if (context.tenant)
      std::ranges::transform(kinds, kinds.begin(), TenantsKind);
    response.add_blind_spots(
        absl::StrCat("The rules switch off ", absl::StrJoin(kinds, ", "), "."));
  }

  RETURN_IF_ERROR(AddLogged(detection, subject, window, response));
  const bool unlogged = response.incidents().empty();
  const UnixMs now = absl::ToUnixMillis(context.now);
  if (unlogged && subject.hosts() > 0) {
    const Window judged{std::clamp(StatusOf(context).oldest.value_or(0),
                                   window.start, window.end),
                        std::min(now, window.end + kOpensWithinMs)};
    RETURN_IF_ERROR(
        AddBacktested(context, detection, subject, judged, response));
  }
  if (response.incidents().empty()) AddGraveSigns(response);
  PassVerdict(checks.ports(), unlogged, now - window.end < kOpensWithinMs,
              response);
  return response;
}

}  // namespace rdmascope
