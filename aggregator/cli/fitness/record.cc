// A host's incidents: its quiet time, and its repeat faults.

#include <set>

#include "aggregator/cli/fitness/hearing.h"

namespace rdmascope::cli {
namespace {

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

}  // namespace

void JudgeIncidents(Hearing& h) {
  Item quiet = h.Observed();
  Item repeats;
  if (!h.evidence.status.has_judged_time()) {
    quiet.Doubt("the detectors are still reading history");
  }
  for (const std::string& warning : h.evidence.incident_coverage.warnings()) {
    quiet.Doubt(warning);
  }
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
