// A small, steady fleet with a leak and a storm, to try queries on.

#ifndef RDMASCOPE_AGENT_SIM_DEMO_H_
#define RDMASCOPE_AGENT_SIM_DEMO_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/sim/model/plan.h"

namespace rdmascope::sim {

struct DemoOptions {
  int hosts = 24;
  uint64_t seed = 1;
  absl::Duration interval = absl::Seconds(10);
  absl::Duration history = absl::Hours(2);
  int leaks = 1;
  int storms = 1;
  // The end of history. Every fault is going on then, and never ends.
  absl::Time now;
};

// Options that differ only in `now` give the same plan, moved in time and with
// other host ids. InvalidArgument names the flag that cannot be met.
absl::StatusOr<Plan> PlanDemo(const DemoOptions& options);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_DEMO_H_
