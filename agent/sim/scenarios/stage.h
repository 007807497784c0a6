#ifndef RDMASCOPE_AGENT_SIM_SCENARIOS_STAGE_H_
#define RDMASCOPE_AGENT_SIM_SCENARIOS_STAGE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "agent/sim/model/plan.h"
#include "agent/sim/model/random.h"

namespace rdmascope::sim {

// Hosts of one instance type that run jobs together.
struct Crew {
  Machine machine;
  std::vector<size_t> hosts;  // In no order.
  // A job that runs on them throughout, if they have one.
  size_t job = 0;

  // `count` of the hosts, from the one at `first`.
  std::vector<DeviceRef> Devices(size_t first, size_t count,
                                 int device = 0) const;
};

// How much congestion is ordinary on a fabric, in CNPs a second on a port.
struct Climate {
  double usual_cnps;
  // Some jobs have this many from their start.
  double busiest_cnps;
};

// A plan in the making, and the parts that scenarios build it from. Names are
// drawn at random, so that none tells a host's or job's part.
class Stage {
 public:
  explicit Stage(uint64_t seed);

  Plan plan;
  Random random;

  HostPlan& host(size_t index) { return plan.hosts[index]; }
  std::string NewName(const std::string& prefix);
  // No crew is put in it.
  const std::string& spare_zone() const { return zones_.back(); }
  Fabric AnyFabric();
  // These two are drawn once for each fabric, and may be changed before use.
  Machine& MachineOf(Fabric fabric);
  Climate& ClimateOf(Fabric fabric);

  // In racks of their own, and all in one zone.
  Crew AddCrew(const Machine& machine, size_t size, bool traced);
  // The same, with one training job that never ends.
  Crew AddBusyCrew(Fabric fabric, size_t size, bool traced = false);
  const std::vector<Crew>& busy_crews() const { return busy_crews_; }
  // A new host in the place of `old`, with nothing planned for it.
  size_t AddSuccessor(size_t old, Seconds birth, bool same_name);

  // Of a tenant that has had the fewest jobs.
  size_t AddTrainingJob(const Machine& machine);
  size_t AddJob(JobPlan job);
  void Run(size_t job, const std::vector<size_t>& hosts, const Period& period);
  // The last that was planned of `job` on a host.
  Tenancy& TenancyOf(size_t index, size_t job);

  void Affect(const std::vector<DeviceRef>& devices, Effect effect);
  void Add(const std::vector<DeviceRef>& devices, const Period& period,
           Activity activity, double per_second, double clump = 0);
  // A collective goes at the pace of its slowest host.
  void Throttle(const std::vector<size_t>& hosts, const Period& period,
                double share);
  // What `hosts` count when a peer stops answering at `time`.
  void LosePeer(const std::vector<size_t>& hosts, Seconds time);

  // Whether `period` is well clear of a host's birth, death and other outages.
  bool IsCalm(size_t index, const Period& period) const;

 private:
  uint32_t NewNumber();
  HostPlan NewHost(const Machine& machine);

  std::map<Fabric, Machine> machines_;
  std::map<Fabric, Climate> climates_;
  std::vector<std::string> tenants_;
  std::vector<std::string> zones_;
  std::vector<Crew> busy_crews_;
  size_t training_jobs_ = 0;
  uint32_t last_number_;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SCENARIOS_STAGE_H_
