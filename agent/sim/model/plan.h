// What a simulated fleet is made of, and all that will happen to it. Hosts play
// a plan without looking at its faults, which are the ground truth.

#ifndef RDMASCOPE_AGENT_SIM_MODEL_PLAN_H_
#define RDMASCOPE_AGENT_SIM_MODEL_PLAN_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/sim/model/hardware.h"
#include "agent/sim/model/timeline.h"

namespace rdmascope::sim {

enum Object { kAh, kQp, kMr, kCq, kPd, kObjectCount };
inline constexpr const char* kObjectNames[] = {"ah", "qp", "mr", "cq", "pd"};
using Objects = std::array<double, kObjectCount>;

inline constexpr int kEveryDevice = -1;  // That is in use.

// An instance type.
struct Machine {
  std::string name;
  const Hardware* hardware;
  int devices = 1;
  // The devices after these have no cable.
  int devices_in_use = 1;
  double link_rate;  // In bytes a second.
  Objects limits;
};

// What a job does on each device that it uses.
struct JobPlan {
  std::string tenant;
  std::string name;
  std::string command;
  uint32_t first_pid = 4000;
  int processes = 1;

  // While it communicates: its share of the link, the CNPs a second each way,
  // the share of the time that it is paused, and the ticks waited a second.
  double load = 0;
  double cnps = 0;
  double paused = 0;
  double credit_waits = 0;
  // It communicates while both are on, once it has warmed up.
  Rhythm collectives;
  Rhythm between_checkpoints;
  Seconds warm_up = 0;

  // Made in its first 90 seconds.
  Objects held = {};
  // Made over `cache_fill`: evenly if `cache_bend` is 1, else ever more slowly.
  Objects cached = {};
  Seconds cache_fill = kMinute;
  double cache_bend = 2;
  // Up to this many more are live at any moment.
  Objects churn = {};
  // As many again come and go with demand, in cycles of this length, if not 0.
  Seconds tide = 0;
  // On EFA, AHs to one destination share a slot.
  double ahs_per_slot = 1;
  // Its cgroup's limit, if not 0.
  double max_objects = 0;
};

// Objects that a job's last process makes and does not free.
struct Growth {
  int device;
  Object object;
  Seconds from;
  double per_second;
  // If not 0, they come in a burst at the start of each such cycle.
  Seconds burst_cycle = 0;
  // If not 0, they are freed after all, at the end of each such cycle.
  Seconds flush_cycle = 0;
  Seconds until = kForever;
};

// A job's stay on a host.
struct Tenancy {
  size_t job;  // Index in Plan::jobs.
  Period period;
  int device = kEveryDevice;
  // If not 0, it comes again this often, each time as a newly numbered job.
  Seconds cycle = 0;
  std::vector<Growth> growths;
};

enum class Change {
  kThrottle,      // All that jobs do is multiplied by `value`.
  kScale,         // The activity is.
  kSet,           // The activity goes on at `value` a second.
  kAdd,           // `value` a second more, on average.
  kAddPerPacket,  // `value` more for each packet sent.
  kIgnoreCnps,
  kSendNoCnps,
  kPortDown,
  kLinkRate,  // The link runs at `value` times its speed.
  kDeviceGone,
  kClearCounters,  // Those of the scope "counters", as a fabric manager does.
};

// A change to what a device does.
struct Effect {
  Period period;
  int device;
  Change change;
  Activity activity = kNothing;
  double value = 0;
  // What is added comes this many at a time, if not 0.
  double clump = 0;
  Rhythm rhythm;
};

// A counter of a trace set, and what one event adds to it.
struct Increment {
  const Layout* layout;
  std::string instance;
  std::string counter;
  double amount = 1;
};

// Events that tracing sees.
struct Flow {
  Period period;
  int device;
  std::string tenant;
  std::string job;
  double per_second;
  std::vector<Increment> increments;
};

// A time in which no batch arrives.
struct Outage {
  enum Cause {
    kReboot,
    kAgentDown,
    kBatchesLost,
    kBatchesHeld,  // They follow the first live batch after it.
  };
  Period period;
  Cause cause;
  bool announced = false;
  bool upgrades_firmware = false;
};

// As v1::Problem. With no device and no counter, the source is unavailable.
struct SourceProblem {
  Period period;
  std::string source;
  int device;
  std::string scope;
  std::string cause;
  std::string counter;
  bool recovered = false;
};

// The wall clock is this far ahead.
struct ClockError {
  Period period;
  Seconds ahead;
};

struct HostPlan {
  std::string name;
  std::string rack;
  std::string zone;
  uint32_t number;  // Unique, and under 100,000.
  Machine machine;
  uint64_t seed;
  // From its first boot.
  Period life;
  bool announces_departure = false;
  // When in each interval it ticks.
  Seconds phase = 0;
  bool traced = false;

  std::vector<Tenancy> tenancies;
  std::vector<Effect> effects;
  std::vector<Flow> flows;
  std::vector<Outage> outages;  // No two overlap.
  std::vector<SourceProblem> problems;
  std::vector<ClockError> clock_errors;
};

struct DeviceRef {
  size_t host;  // Index in Plan::hosts.
  int device;
  bool operator==(const DeviceRef&) const = default;
};

struct Fault {
  enum Duty {
    kMustOpen,
    kMayOpen,
    kMustNotPage,  // It is long over when its readings arrive.
  };

  std::string kind;  // Of the incident that it calls for.
  Period period;
  Seconds deadline = kForever;
  std::vector<DeviceRef> sources;
  std::vector<DeviceRef> victims;
  size_t job;  // The one that it is in.
  // Of a storm, the CNPs a second from each source. Of a leak, the objects an
  // hour on each.
  double strength = 0;
  // Of a leak, how long after its onset nothing is left.
  std::optional<Seconds> time_to_exhaustion;
  std::string description;
  Duty duty = kMustOpen;
};

struct Plan {
  absl::Time start;  // The first tick.
  absl::Duration interval = absl::Seconds(10);
  Seconds length = kForever;
  // Whether batches list processes, as an agent's do.
  bool process_rows = true;
  std::vector<JobPlan> jobs;
  std::vector<HostPlan> hosts;
  std::vector<Fault> faults;

  absl::Time TimeAt(Seconds time) const { return start + absl::Seconds(time); }
  // Such as "efa_0".
  std::string DeviceName(const DeviceRef& device) const;
  // Such as "sim-efa-0003 efa_0".
  std::string Name(const DeviceRef& device) const;
  // The IP address of its port.
  std::string Address(const DeviceRef& device) const;
  double HostDays() const;
};

// Such as "Injected leak since ...", on one line.
std::string Describe(const Plan& plan, const Fault& fault);

// A line for each fault.
std::string DescribeFaults(const Plan& plan);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_PLAN_H_
