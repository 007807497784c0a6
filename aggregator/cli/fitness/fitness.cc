#include "aggregator/cli/fitness/fitness.h"

#include "aggregator/cli/fitness/hearing.h"

namespace rdmascope::cli {
namespace {

void JudgeReporting(Hearing& h) {
  Item item;
  const absl::Duration known = h.now - FromProto(h.host.first_report_time());
  if (!h.active()) {
    item.Doubt(
        "its state is ",
        Word(v1::HostState_Name(h.host.state()), "HOST_STATE_"),
        h.host.has_last_report_time()
            ? ", and it last reported " +
                  FormatRelative(FromProto(h.host.last_report_time()), h.now)
            : "");
  } else if (known < h.rules.quiet) {
    item.Doubt("it has reported for only ", FormatLength(known), " of ",
               FormatLength(h.rules.quiet));
  }
  for (const v1::HostFlag& flag : h.host.flags()) {
    if (flag.kind() != v1::HostFlag::KIND_NAME_SHARED ||
        h.evidence.asked_as != h.host.host().id()) {
      item.Doubt(flag.detail());
    }
  }
  if (h.evidence.status.role() == "tenant") {
    item.Doubt("a tenant sees only part of a host");
  }
  // Gaps show in every signal.
  for (const std::string& gap :
       Of(h.evidence.own, "port_state").coverage().gaps()) {
    item.Doubt(gap);
  }
  item.Finish("reporting",
              "it reported all through the last " + FormatLength(h.rules.quiet),
              h.report);
}

}  // namespace

v1::CheckReport JudgeFitness(const FitnessEvidence& evidence,
                             const FitnessRules& rules) {
  Hearing h{evidence, rules};
  h.report.set_host(h.host.host().name());
  h.report.set_host_id(h.host.host().id());
  h.report.set_simulated(h.host.host().simulated());
  JudgeReporting(h);
  JudgeLinks(h);
  JudgeErrors(h);
  JudgeDistress(h);
  JudgeIncidents(h);
  return h.report;
}

}  // namespace rdmascope::cli
