#ifndef RDMASCOPE_AGENT_SIM_MODEL_MOMENT_H_
#define RDMASCOPE_AGENT_SIM_MODEL_MOMENT_H_

#include <cstdint>

#include "agent/sim/model/timeline.h"

namespace rdmascope::sim {

// One tick of one host.
struct Moment {
  Period tick;  // Since the one before.
  Seconds boot;
  bool has_census;

  Seconds now() const { return tick.until; }
  // CLOCK_BOOTTIME at `time`.
  int64_t MonotonicUs(Seconds time) const {
    return static_cast<int64_t>((time - boot) * 1e6);
  }
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_MOMENT_H_
