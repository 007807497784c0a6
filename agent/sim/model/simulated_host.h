#ifndef RDMASCOPE_AGENT_SIM_MODEL_SIMULATED_HOST_H_
#define RDMASCOPE_AGENT_SIM_MODEL_SIMULATED_HOST_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "agent/parcel.h"
#include "agent/sim/model/moment.h"
#include "agent/sim/model/packer.h"
#include "agent/sim/model/plan.h"
#include "agent/sim/model/random.h"

namespace rdmascope::sim {

// Makes the batches that an agent would send from one host of a plan.
class SimulatedHost {
 public:
  // `plan` must outlive it.
  SimulatedHost(const Plan& plan, size_t index);
  SimulatedHost(const SimulatedHost&) = delete;
  SimulatedHost& operator=(const SimulatedHost&) = delete;
  ~SimulatedHost();

  std::string id() const;

  Seconds next_tick() const {
    return host_.phase + static_cast<double>(ticks_) * interval_;
  }
  absl::Time next_time() const { return plan_.TimeAt(next_tick()); }

  // Moves on past next_tick(), and returns what arrives then, or null. The
  // result lasts until the next call.
  const Parcel* Tick();
  // The batches that were held back, once Tick() returns one again.
  std::vector<Parcel> TakeBacklog() { return std::exchange(backlog_, {}); }
  // Changes when the agent has to connect anew.
  uint32_t connection() const { return connection_; }

  // The last batch, just after the last tick. Null if the agent is not running.
  const Parcel* Depart();

 private:
  struct Device;

  void StartAgent();
  const Parcel* StopAgent(v1::Farewell farewell, Seconds now);
  void Advance(const Moment& moment);
  void Pack(const Moment& moment);
  void Stamp(Seconds now);
  std::shared_ptr<v1::Schema> NewSchema();

  const Plan& plan_;
  const size_t index_;
  const HostPlan& host_;
  const Seconds interval_;
  const int64_t start_ms_;
  const int64_t ticks_per_census_;
  Random random_;
  std::vector<std::unique_ptr<Device>> devices_;
  Timeline<Outage> outages_;
  Timeline<SourceProblem> problems_;
  Timeline<ClockError> clock_errors_;
  Packer packer_;
  std::vector<Parcel> backlog_;

  int64_t ticks_ = 0;
  Seconds boot_;
  int boots_ = 0;
  int firmware_ = 0;
  uint64_t run_id_ = 0;  // 0 while no agent runs.
  uint64_t sequence_ = 0;
  uint32_t connection_ = 0;
  bool schema_changed_ = true;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_SIMULATED_HOST_H_
