#include "agent/sim/scenarios/faults.h"

namespace rdmascope::sim {

Fault BeginFault(const char* kind, const Crew& crew, const Timing& timing,
                 Seconds shortest, Seconds allowed, Random& random) {
  const Seconds length = timing.must_end || random.Chance(0.6)
                             ? shortest + random.Magnitude(10, 30 * kMinute)
                             : kForever;
  return {.kind = kind,
          .period = Lasting(timing.onset, length),
          .deadline = timing.onset + allowed,
          .job = crew.job};
}

}  // namespace rdmascope::sim
