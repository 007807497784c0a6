// A host's incidents: its quiet time, and its repeat faults.

#include <set>

#include "absl/strings/strip.h"
#include "aggregator/cli/fitness/hearing.h"

namespace rdmascope::cli {
namespace {

// Detectors further behind than this may have yet to open an incident.
constexpr absl::Duration kMostLag = absl::Minutes(5);

// These are of the agent, and no fault of the host.
const std::set<std::string> kAgentKinds = {"agent_silent", "source_blind",
                                           "clock_skew"};
// These follow the job, so their return says nothing of the host.
const std::set<std::string> kWorkloadKinds = {"leak", "exhaustion", "cnp_storm",
                                              "cq_overload"};

// When the host's part as a source of `incident` ended: the infinite future
// while it lasts, and nothing if it had no such part.
std::optional<absl::Time> FaultEnd(const Hearing& h,
                                   const v1::Incident& incident,
                                   bool& of_hardware) {
  std::optional<absl::Time> end;
  for (const v1::Finding& finding : incident.findings()) {
    if (finding.host_id() != h.host.host().id() ||
        finding.role() != v1::FINDING_ROLE_SOURCE ||
        finding.severity() == v1::SEVERITY_INFO ||
        kAgentKinds.contains(finding.kind())) {
      continue;
    }
    of_hardware |= !kWorkloadKinds.contains(finding.kind());
    end = std::max(
        end,
        std::optional(finding.has_end_time()    ? FromProto(finding.end_time())
                      : incident.has_end_time() ? FromProto(incident.end_time())
                                                : absl::InfiniteFuture()));
  }
  return end;
}

// The host is in it, and its findings were not kept.
bool PartUnknown(const Hearing& h, const v1::Incident& incident) {
  return static_cast<int>(incident.finding_count()) >
             incident.findings_size() &&
         !kAgentKinds.contains(incident.kind()) &&
         std::ranges::count(incident.findings(), h.host.host().id(),
                            &v1::Finding::host_id) == 0;
}

// `incident` is abridged, and the host may be among the sources that were cut.
bool MayBeUnlistedSource(const Hearing& h, const v1::Incident& incident) {
  const bool may_be_in =
      static_cast<int>(incident.host_count()) > incident.hosts_size() ||
      std::ranges::count(incident.hosts(), h.host.host().name()) > 0;
  // Sources come before victims.
  return may_be_in && !kAgentKinds.contains(incident.kind()) &&
         static_cast<int>(incident.finding_count()) >
             incident.findings_size() &&
         std::ranges::count(incident.findings(), v1::FINDING_ROLE_VICTIM,
                            &v1::Finding::role) == 0;
}

bool IsLogged(const FitnessEvidence& evidence, const v1::Incident& incident) {
  return std::ranges::count(evidence.incidents, incident.id(),
                            &v1::Incident::id) > 0;
}

// Why the incident log may lack something.
void DoubtTheLog(const Hearing& h, Item& item) {
  const v1::GetStatusResponse& status = h.evidence.status;
  if (!status.has_judged_time()) {
    item.Doubt("the detectors are still reading history");
  } else if (const absl::Duration lag = h.now - FromProto(status.judged_time());
             lag > kMostLag) {
    item.Doubt("the detectors are ", FormatLength(lag), " behind");
  }
  if (status.role() == "tenant") {
    item.Doubt("a tenant sees only its own incidents");
  }
  for (const std::string& warning : h.evidence.incident_coverage.warnings()) {
    item.Doubt(warning);
  }
}

// Faults in the quiet time's readings that opened no incident.
void JudgeUnlogged(const Hearing& h, Item& quiet) {
  const auto judge = [&](const v1::Incident& incident, bool by_own_rules) {
    if (IsLogged(h.evidence, incident)) return;
    bool of_hardware = false;
    const std::optional<absl::Time> end = FaultEnd(h, incident, of_hardware);
    if (end && h.now - *end < h.rules.quiet) {
      const std::string found = absl::StrCat(
          "stored history shows it as a source of ", incident.kind(),
          *end == absl::InfiniteFuture()
              ? ""
              : " until " + FormatRelative(*end, h.now));
      if (by_own_rules) return quiet.Fail(found, ", which opened no incident");
      quiet.Doubt(found, ", by the default rules");
    } else if (MayBeUnlistedSource(h, incident)) {
      quiet.Doubt("its part in a ", incident.kind(),
                  " in stored history is not known");
    }
  };
  const v1::DiagnoseResponse& diagnosis = h.evidence.diagnosis;
  for (const v1::Incident& each : diagnosis.incidents()) judge(each, true);
  for (absl::string_view spot : diagnosis.blind_spots()) {
    if (h.active()) quiet.Doubt(absl::StripSuffix(spot, "."));
  }
  const auto& backtest = h.evidence.backtest;
  if (diagnosis.verdict() == v1::VERDICT_UNSPECIFIED ||
      (NeedsBacktest(h.evidence) && !backtest)) {
    quiet.Doubt("readings that came late were not judged");
  }
  if (!backtest) return;
  for (const v1::Incident& each : backtest->incidents()) judge(each, false);
  int64_t total = 0;
  for (const auto& kind : backtest->incident_counts()) total += kind.second;
  if (total > backtest->incidents_size()) {
    quiet.Doubt("stored history has too many faults to list");
  }
}

// A host that is new to a new aggregator may have a past that it never saw. The
// log outlives history, so an older first report is enough.
void DoubtThePast(const Hearing& h, Item& repeats) {
  const v1::GetStatusResponse& status = h.evidence.status;
  absl::Time start = FromProto(h.host.first_report_time());
  if (status.has_history_start_time()) {
    start = std::min(start, FromProto(status.history_start_time()));
  }
  if (h.now - start < h.rules.history) {
    repeats.Doubt("the aggregator's history covers at most ",
                  FormatLength(h.now - start), " of the last ",
                  FormatLength(h.rules.history), ": see --history");
  }
}

}  // namespace

bool NeedsBacktest(const FitnessEvidence& evidence) {
  return std::ranges::any_of(
      evidence.diagnosis.incidents(),
      [&](const v1::Incident& each) { return IsLogged(evidence, each); });
}

void JudgeIncidents(Hearing& h) {
  Item quiet = h.Observed();
  Item repeats;
  DoubtTheLog(h, quiet);
  DoubtTheLog(h, repeats);
  DoubtThePast(h, repeats);
  JudgeUnlogged(h, quiet);
  std::map<std::string, int> kinds;
  int faults = 0;
  int may_be_faults = 0;
  for (const v1::Incident& incident : h.evidence.incidents) {
    const std::string name = incident.kind() + " " + incident.id();
    if (PartUnknown(h, incident)) {
      ++may_be_faults;
      if (!incident.has_end_time() ||
          h.now - FromProto(incident.end_time()) < h.rules.quiet) {
        quiet.Doubt("its part in ", name, " is not known");
      }
    }
    bool of_hardware = false;
    const std::optional<absl::Time> end = FaultEnd(h, incident, of_hardware);
    if (!end) continue;
    if (*end == absl::InfiniteFuture()) {
      quiet.Fail("it is a source of ", name, ", which is open");
    } else if (h.now - *end < h.rules.quiet) {
      quiet.Fail(name, " ended ", FormatRelative(*end, h.now), ": check again ",
                 FormatRelative(*end + h.rules.quiet, h.now));
    }
    faults += of_hardware;
    if (of_hardware) ++kinds[incident.kind()];
  }
  quiet.Finish("quiet time", "it was the source of no incident" + h.in_quiet,
               h.report);

  const absl::Duration known = h.now - FromProto(h.host.first_report_time());
  const std::string tally =
      absl::StrCat(Count(faults, "fault"), " of its own in the ",
                   known < h.rules.history && faults == 0
                       ? FormatLength(known) + " since it first reported"
                       : "last " + FormatLength(h.rules.history),
                   kinds.empty() ? "" : " (" + Pairs(kinds) + ")");
  if (faults > h.rules.max_faults) {
    repeats.Fail(tally, ", and the most allowed is ", h.rules.max_faults);
  } else if (faults + may_be_faults > h.rules.max_faults) {
    repeats.Doubt(tally, ", and its part in ", Count(may_be_faults, "incident"),
                  " is not known");
  }
  repeats.Finish("repeat faults", tally, h.report);
}

}  // namespace rdmascope::cli
