#ifndef RDMASCOPE_TESTS_AGENT_SIM_READINGS_H_
#define RDMASCOPE_TESTS_AGENT_SIM_READINGS_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/sim/model/plan.h"
#include "agent/sim/model/simulated_host.h"

namespace rdmascope::sim {

// What a device's counter read in each live batch, summed over its sets of one
// tenant. Empty if it has no such counter.
inline std::map<absl::Time, uint64_t> Readings(const Plan& plan,
                                               const DeviceRef& device,
                                               const std::string& counter,
                                               absl::Time until,
                                               const std::string& tenant = "") {
  std::map<absl::Time, uint64_t> readings;
  for (SimulatedHost host(plan, device.host); host.next_time() <= until;) {
    const absl::Time time = host.next_time();
    const Parcel* parcel = host.Tick();
    if (parcel == nullptr) continue;
    const v1::Schema& schema = *parcel->schema;
    auto value = parcel->batch.values().begin();
    for (const uint32_t index : parcel->batch.sets()) {
      const v1::CounterSet& set = schema.sets(static_cast<int>(index));
      const bool wanted = set.tenant() == tenant &&
                          schema.devices(static_cast<int>(set.device())).id() ==
                              absl::StrCat("sim-", device.device);
      for (const std::string& name :
           schema.layouts(static_cast<int>(set.layout())).names()) {
        if (wanted && name == counter) readings[time] += *value;
        ++value;
      }
    }
  }
  return readings;
}

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_TESTS_AGENT_SIM_READINGS_H_
