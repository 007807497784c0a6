// The kinds of device that are simulated, and their counters.

#ifndef RDMASCOPE_AGENT_SIM_MODEL_HARDWARE_H_
#define RDMASCOPE_AGENT_SIM_MODEL_HARDWARE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace rdmascope::sim {

inline constexpr double kPacketBytes = 4096;
inline constexpr double kGigabit = 125'000'000;  // In bytes.

// What goes on at a device's port. Each counter follows one of these.
enum Activity {
  kNothing,
  kTxBytes,
  kRxBytes,
  kCnpsSent,
  kCnpsReceived,
  kCnpsIgnored,
  kEcnMarks,
  kPausing,  // In seconds, as is the next.
  kPaused,
  kPauseStorms,
  kCreditWaits,
  kRetransmits,
  kTimeouts,
  kGaps,
  kNaks,
  kRnrs,
  kRetriesExceeded,
  kUnresponsiveRemotes,
  kImpairedRemotes,
  kDrops,
  kSymbolErrors,
  kDamagedPackets,
  kLinkRecoveries,
  kLinkDowns,
  kKeepAlives,
  kCommandErrors,
  kLostCommands,
  kFatalErrors,
  // In the order of Object.
  kAhRefusals,
  kQpRefusals,
  kMrRefusals,
  kCqRefusals,
  kPdRefusals,
  // These are levels.
  kPortState,
  kPhysicalState,
  kLinkRate,
  kActivityCount,
};

// As v1::Layout.
struct Layout {
  std::string scope;
  std::vector<std::string> names;
};

// It reads `factor` times all of its activity so far.
struct CounterModel {
  Activity activity = kNothing;
  double factor = 0;
  uint64_t max = UINT64_MAX;
  bool sticks = false;  // At `max`, where the others wrap.
};

struct ReadingModel {
  uint32_t port;
  Layout layout;
  std::vector<CounterModel> counters;
};

enum class Fabric { kRoce, kInfiniBand, kEfa, kMana };

struct Hardware {
  Fabric fabric;
  std::string driver;
  std::string link_layer;
  std::vector<ReadingModel> readings;

  bool has_cnps() const {
    return fabric == Fabric::kRoce || fabric == Fabric::kMana;
  }
  bool has_user_ahs() const {
    return fabric == Fabric::kRoce || fabric == Fabric::kEfa;
  }
};

// With the counters that show traffic, congestion and errors.
const Hardware& LeanHardware(Fabric fabric);
// With all that the driver has by default.
const Hardware& FullHardware(Fabric fabric);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_HARDWARE_H_
