// The faults. Each brings hosts and a job of its own, so no two are related.

#ifndef RDMASCOPE_AGENT_SIM_SCENARIOS_FAULTS_H_
#define RDMASCOPE_AGENT_SIM_SCENARIOS_FAULTS_H_

#include <string>

#include "agent/sim/scenarios/stage.h"

namespace rdmascope::sim {

struct Timing {
  Seconds onset;
  bool must_end = false;
};

// A fault in `crew`'s job that lasts for at least `shortest`, and is to be
// reported within `allowed`. Most end within half an hour more.
Fault BeginFault(const char* kind, const Crew& crew, const Timing& timing,
                 Seconds shortest, Seconds allowed, Random& random);

// In congestion_faults.cc.
Fault CnpStorm(const Timing& timing, Stage& stage);
Fault BrokenCongestionControl(const Timing& timing, Stage& stage);
Fault PfcStorm(const Timing& timing, Stage& stage);
Fault CreditStall(const Timing& timing, Stage& stage);
Fault TransportDistress(const Timing& timing, Stage& stage);
Fault EfaDistress(const Timing& timing, Stage& stage);

// In tenant_faults.cc.
Fault Leak(const Timing& timing, Stage& stage);
Fault Exhaustion(const Timing& timing, Stage& stage);
Fault Straggler(const Timing& timing, Stage& stage);
Fault CmFailures(const Timing& timing, Stage& stage);
Fault CqOverload(const Timing& timing, Stage& stage);

// In host_faults.cc.
Fault DeviceErrors(const Timing& timing, Stage& stage);
Fault PortDown(const Timing& timing, Stage& stage);
Fault PortFlapping(const Timing& timing, Stage& stage);
Fault PortSlow(const Timing& timing, Stage& stage);
Fault DeviceMissing(const Timing& timing, Stage& stage);
Fault PhysicalErrors(const Timing& timing, Stage& stage);
Fault AgentSilent(const Timing& timing, Stage& stage);
Fault SourceBlind(const Timing& timing, Stage& stage);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SCENARIOS_FAULTS_H_
