// The processes on a simulated device. All but a planned leak are healthy, in
// the ways that are most easily mistaken for one.

#ifndef RDMASCOPE_AGENT_SIM_TENANTS_H_
#define RDMASCOPE_AGENT_SIM_TENANTS_H_

#include <vector>

#include "absl/time/time.h"
#include "agent/sim/plan.h"
#include "agent/sim/random.h"
#include "agent/snapshot.h"

namespace rdmascope::sim {

std::vector<Owner> OwnersAt(const Plan& plan, const DeviceRef& device,
                            absl::Time time, Random& random);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_TENANTS_H_
