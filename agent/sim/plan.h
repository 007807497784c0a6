// What a simulated fleet is made of and what goes wrong in it: the ground truth
// that the aggregator's answers can be held against.

#ifndef RDMASCOPE_AGENT_SIM_PLAN_H_
#define RDMASCOPE_AGENT_SIM_PLAN_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/sim/hardware.h"

namespace rdmascope::sim {

struct PlanOptions {
  int hosts = 24;
  uint64_t seed = 1;
  absl::Duration interval = absl::Seconds(10);
  absl::Duration history = absl::Hours(2);
  int leaks = 1;
  int storms = 1;
  // The end of history. Every fault is going on then, and never ends.
  absl::Time now;
};

// The job that has a host's devices to itself, but for small neighbours.
struct JobPlan {
  std::string tenant;
  std::string name;
  absl::Time start;
  // Its AH cache fills for this long, and then stays level.
  absl::Duration cache_fill;
};

struct HostPlan {
  v1::Host host;
  const Hardware* hardware;
  absl::Time boot;
  JobPlan job;
  uint64_t seed;
};

struct DeviceRef {
  size_t host;  // Index in Plan::hosts.
  int device;
  bool operator==(const DeviceRef&) const = default;
};

// On each site, one process of the host's job never frees its AHs.
struct Leak {
  std::vector<DeviceRef> sites;
  absl::Time onset;
  double per_hour;  // On each site.
};

// An incast. The senders share the receiver's CNPs equally.
struct Storm {
  DeviceRef receiver;
  std::vector<DeviceRef> senders;
  absl::Time onset;
  double cnps_per_second;
};

struct Plan {
  absl::Time start;  // The first tick.
  absl::Duration interval;
  std::vector<HostPlan> hosts;
  std::vector<Leak> leaks;
  std::vector<Storm> storms;

  // Such as "sim-efa-0003 efa_0".
  std::string Name(const DeviceRef& device) const;
};

// Options that differ only in `now` give the same plan, moved in time and with
// other host ids. InvalidArgument names the flag that cannot be met.
absl::StatusOr<Plan> MakePlan(const PlanOptions& options);

// A line for each fault.
std::string DescribeFaults(const Plan& plan);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_PLAN_H_
