#ifndef RDMASCOPE_AGENT_SIM_MODEL_COUNTERS_H_
#define RDMASCOPE_AGENT_SIM_MODEL_COUNTERS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/sim/model/moment.h"
#include "agent/sim/model/packer.h"
#include "agent/sim/model/plan.h"
#include "agent/sim/model/random.h"

namespace rdmascope::sim {

// What the jobs on a device ask of it in a tick, as in JobPlan.
struct Demand {
  double load = 0;
  double cnps = 0;
  double paused = 0;
  double credit_waits = 0;
};

// The driver's counters of one device.
class Counters {
 public:
  // `host` must outlive it.
  Counters(const HostPlan& host, int device, uint64_t seed);

  void Advance(const Moment& moment, const Demand& demand);
  // Whether the kernel lists the device.
  bool present() const { return present_; }

  // Gives the counters a past of `uptime` at the pace of the only tick so far.
  void Age(Seconds uptime, Seconds tick);
  // Zeroes those of `scope`, or all.
  void Clear(absl::string_view scope = "");

  void Read(size_t reading, Packer& packer) const;

 private:
  using Activities = std::array<double, kActivityCount>;

  // Returns the share of its demand that the device can serve.
  double ApplyStates(const Moment& moment);
  void ApplyRates(const Period& tick, Activities& amounts);
  uint64_t Count(const CounterModel& counter) const {
    return static_cast<int64_t>(counter.factor * totals_[counter.activity]);
  }

  const Machine& machine_;
  const bool cabled_;
  Random random_;
  // No two ports of a job are quite alike.
  const double load_bias_;
  const double congestion_bias_;
  Timeline<Effect> effects_;
  bool present_ = true;
  Activities totals_ = {};
  // What each counter of each reading adds to its Count().
  std::vector<std::vector<uint64_t>> origins_;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_COUNTERS_H_
