#ifndef RDMASCOPE_AGENT_SIM_MODEL_TENANTS_H_
#define RDMASCOPE_AGENT_SIM_MODEL_TENANTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "agent/sim/model/counters.h"
#include "agent/sim/model/moment.h"
#include "agent/sim/model/packer.h"
#include "agent/sim/model/plan.h"
#include "agent/sim/model/random.h"
#include "agent/sim/model/traces.h"

namespace rdmascope::sim {

// The jobs on one device: the traffic that they make and the objects they hold.
class Tenants {
 public:
  // `plan` must outlive it, and so must `traces`, which may be null.
  Tenants(const Plan& plan, const DeviceRef& device, Traces* traces,
          uint64_t seed);

  // Returns whether the list of sets changed.
  bool Advance(const Moment& moment);
  Demand DemandIn(const Moment& moment) const;
  void Read(const Moment& moment, uint32_t census_interval_ms,
            Packer& packer) const;

 private:
  struct Holdings {
    Objects objects = {};
    double ah_slots = 0;
  };
  struct Stay {
    const Tenancy* tenancy;
    const JobPlan* job;
    Period period;
    int round = 0;
    // The rest are as of the last census.
    std::string name;
    // An agent lists a job from the first census that finds it, to the first
    // that does not.
    enum { kUnseen, kSeen, kGone } state = kUnseen;
    Seconds started = 0;
    Holdings holdings;
    Objects grown = {};
    Traces::Set* ah_calls = nullptr;
    double ahs_counted = 0;
    double ah_creates = 0;
    double ah_destroys = 0;
  };

  void Schedule(Stay stay);
  Holdings Hold(Stay& stay, const Moment& moment);
  void EnforceLimits();
  void CountAhCalls(Stay& stay, const Moment& moment);
  void Write(const Holdings& holdings, std::span<uint64_t> values) const;
  void AddProcesses(const Stay& stay, const Moment& moment,
                    Packer& packer) const;

  const Plan& plan_;
  const Machine& machine_;
  const int device_;
  Traces* const traces_;
  const bool shows_ahs_;
  const bool shows_slots_;
  Layout job_layout_;
  Layout total_layout_;
  Random random_;
  std::vector<Stay> coming_;  // The next one last.
  std::vector<Stay> stays_;
  Holdings total_;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_TENANTS_H_
