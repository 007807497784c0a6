// Counts received packets with a verbs counters object and flow rules.

#ifndef RDMASCOPE_AGENT_SOURCES_VERBS_FLOW_COUNTER_H_
#define RDMASCOPE_AGENT_SOURCES_VERBS_FLOW_COUNTER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "agent/sources/source.h"

namespace rdmascope {

struct IpPrefix {
  // In network order. IPv4 uses the first four bytes.
  std::array<uint8_t, 16> address = {};
  int length = 0;
};

// What is unset matches anything.
struct FlowRule {
  enum Network { kAnyNetwork, kIpv4, kIpv6 };
  enum Transport { kAnyTransport, kTcp, kUdp };

  Network network = kAnyNetwork;
  IpPrefix source;
  IpPrefix destination;
  Transport transport = kAnyTransport;
  std::optional<uint16_t> source_port;
  std::optional<uint16_t> destination_port;
};

// One sum over all of its rules, which is all that a counters object can keep.
// Packets go on to where they would have gone. The rules end with this object
// or with the process. Not thread-safe.
class FlowCounter {
 public:
  struct Counts {
    uint64_t packets = 0;
    uint64_t bytes = 0;
  };

  // A packet meets at most one rule of each `priority`, lowest first.
  // Unimplemented if the device has no flow counters.
  static absl::StatusOr<std::unique_ptr<FlowCounter>> Create(
      const DeviceAddress& address, uint32_t port, uint16_t priority,
      std::span<const FlowRule> rules);

  FlowCounter(const FlowCounter&) = delete;
  FlowCounter& operator=(const FlowCounter&) = delete;
  ~FlowCounter();

  // Since Create(), in one query of the device.
  absl::StatusOr<Counts> Read();

 private:
  struct Objects;

  explicit FlowCounter(std::unique_ptr<Objects> objects);

  std::unique_ptr<Objects> objects_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_VERBS_FLOW_COUNTER_H_
