// What fleets do all day, and nobody should be woken for.

#ifndef RDMASCOPE_AGENT_SIM_SCENARIOS_HEALTHY_H_
#define RDMASCOPE_AGENT_SIM_SCENARIOS_HEALTHY_H_

#include <cstddef>

#include "agent/sim/scenarios/stage.h"

namespace rdmascope::sim {

// How often things happen. The defaults are those of an ordinary day, and a
// scenario exaggerates one of them.
struct Habits {
  Seconds longest_job = 16 * kHour;
  // These are for each host and day.
  double turnover = 0.3;
  double reboots = 0.1;
  double clock_steps = 0.1;
  double agent_outages = 0.3;
  double counter_resets = 0.1;
  double bursts = 2;
  double blips = 0.3;
  // These are shares of jobs.
  double large_caches = 0.1;
  double failed_calls = 0.2;
  // And these of crews.
  double busy_neighbours = 0.4;
  double traced = 0.2;
};

// The plan must have its length for each of these.

// Adds `size` hosts, and runs one job after another on them.
void AddHealthyHosts(const Machine& machine, size_t size, const Habits& habits,
                     Stage& stage);

// Adds to a crew all that leaves its hosts and its job running.
void AddBackground(const Crew& crew, const Habits& habits, Stage& stage);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SCENARIOS_HEALTHY_H_
