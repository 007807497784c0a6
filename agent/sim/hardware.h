// The kinds of host that are simulated.

#ifndef RDMASCOPE_AGENT_SIM_HARDWARE_H_
#define RDMASCOPE_AGENT_SIM_HARDWARE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rdmascope/v1/host.pb.h"

namespace rdmascope::sim {

// What goes on at a port. Each counter follows one of these.
enum Activity {
  kNothing,
  kTxBytes,
  kRxBytes,
  kCnpsSent,
  kCnpsReceived,
  kRetransmits,
  kSeconds,
  kActivityCount,
};

// It reads `level` plus `factor` times all of its activity so far.
struct CounterModel {
  Activity activity = kNothing;
  double factor = 0;
  uint64_t level = 0;
  int bits = 64;
};

struct ReadingModel {
  uint32_t port;
  std::string scope;
  std::shared_ptr<const std::vector<std::string>> names;
  std::vector<CounterModel> counters;
};

struct Hardware {
  std::string driver;
  std::string link_layer;
  int devices;
  uint64_t link_bytes_per_second;
  bool has_cnps;
  bool has_user_ahs;
  std::vector<ReadingModel> readings;

  v1::Device Describe(int index) const;
};

// mlx5, EFA and MANA.
std::span<const Hardware> AllHardware();

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_HARDWARE_H_
