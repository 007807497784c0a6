#ifndef RDMASCOPE_AGENT_SIM_SIMULATED_HOST_H_
#define RDMASCOPE_AGENT_SIM_SIMULATED_HOST_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "agent/sim/plan.h"
#include "agent/sim/random.h"
#include "agent/snapshot.h"

namespace rdmascope::sim {

// Makes the snapshots that an agent would take of one host of a plan.
class SimulatedHost {
 public:
  // `plan` must outlive it.
  SimulatedHost(const Plan& plan, size_t index);

  absl::Time next_time() const { return plan_.start + ticks_ * plan_.interval; }
  absl::Duration census_interval() const {
    return ticks_per_census_ * plan_.interval;
  }

  // The snapshot of next_time(), which then moves on.
  Snapshot Tick();

 private:
  using Activities = std::array<double, kActivityCount>;

  struct Device {
    DeviceRef ref;
    v1::Device description;
    // The share of the link that the job uses.
    double load;
    // Those of congestion control at work, each way.
    double steady_cnps_per_second;
    Activities totals = {};
    // Each counter's first value, in the order of the readings.
    std::vector<uint64_t> origins;
  };

  // A second, in the interval that ends at `time`.
  Activities Rates(const Device& device, absl::Time time);
  DeviceSnapshot Read(const Device& device, absl::Time time);

  const Plan& plan_;
  const HostPlan& host_;
  const int64_t ticks_per_census_;
  Random random_;
  std::vector<Device> devices_;
  int64_t ticks_ = 0;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SIMULATED_HOST_H_
