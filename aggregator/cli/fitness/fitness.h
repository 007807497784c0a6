// May a host go back into service? docs/cli.md has the rules.

#ifndef RDMASCOPE_AGGREGATOR_CLI_FITNESS_FITNESS_H_
#define RDMASCOPE_AGGREGATOR_CLI_FITNESS_FITNESS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "rdmascope/v1/cli.pb.h"

namespace rdmascope::cli {

struct FitnessRules {
  // How long it must have been seen with no fault.
  absl::Duration quiet = absl::Minutes(30);
  // It may have had `max_faults` in `history`.
  absl::Duration history = absl::Hours(7 * 24);
  int max_faults = 2;
  // The label whose value its peers share.
  std::string like = "instance_type";
};

// What the aggregator says of a host, all up to one time.
struct FitnessEvidence {
  // The name or id by which it was asked for.
  std::string asked_as;
  // Of the quiet time. The backtest is there only if NeedsBacktest().
  v1::GetHostResponse host;
  v1::DiagnoseResponse diagnosis;
  std::optional<v1::BacktestRulesResponse> backtest;
  v1::GetStatusResponse status;
  // Of the history: each whole, and the list's coverage.
  std::vector<v1::Incident> incidents;
  v1::Coverage incident_coverage;
  // Both by signal, over the quiet time. The signals port_state and link_rate
  // are by host, device and port, and the host's own port_state is in steps.
  // The others are by host and device, in steps of FitnessStep(). A signal that
  // does not move on the host need not be in `peers`.
  std::map<std::string, v1::QueryRangeResponse> own;
  std::map<std::string, v1::QueryRangeResponse> peers;
};

// The signals that are counted, and that JudgeFitness() needs for `host`. One
// with a "/" is a driver's own counter.
std::vector<std::string> FitnessSignals(const v1::HostSummary& host);

// Divides `window` evenly, into steps so short that a long window does not
// dilute a fault.
absl::Duration FitnessStep(absl::Duration window);

// Whether the diagnosis came from the incident log. It has then not looked at
// readings that came late, which open no incident.
bool NeedsBacktest(const FitnessEvidence& evidence);

// What is missing from `evidence` is unknown, and never passes.
v1::CheckReport JudgeFitness(const FitnessEvidence& evidence,
                             const FitnessRules& rules);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_FITNESS_FITNESS_H_
