// Plays a plan to `rdmascope-aggregator --replay`, which sees its batches and
// nothing else of it.

#ifndef RDMASCOPE_AGENT_SIM_SCORING_REPLAY_H_
#define RDMASCOPE_AGENT_SIM_SCORING_REPLAY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/sim/model/plan.h"
#include "agent/sim/scoring/alert.h"
#include "google/protobuf/io/zero_copy_stream.h"

namespace rdmascope::sim {

// Writes ReplayRecords until the plan or `out` ends. Returns the alerts of the
// Baseline.
std::vector<Alert> WriteRecords(
    const Plan& plan, google::protobuf::io::ZeroCopyOutputStream& out);

// From a message for each time that an incident opens, changes or clears.
absl::StatusOr<std::vector<Alert>> ReadIncidents(
    google::protobuf::io::ZeroCopyInputStream& in);

struct ReplayResult {
  std::vector<Alert> detectors;
  std::vector<Alert> baseline;
};

// Runs `command` between those two. SIGPIPE must be ignored.
absl::StatusOr<ReplayResult> Replay(const Plan& plan,
                                    std::vector<std::string> command);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SCORING_REPLAY_H_
