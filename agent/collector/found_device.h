#ifndef RDMASCOPE_AGENT_COLLECTOR_FOUND_DEVICE_H_
#define RDMASCOPE_AGENT_COLLECTOR_FOUND_DEVICE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "agent/sources/source.h"

namespace rdmascope {

// What can be learnt of a device without asking its driver anything. The fields
// are those of v1::Device.
struct FoundDevice {
  struct Assignment {
    std::string network_namespace;
    std::string tenant;
    std::string job;
    bool operator==(const Assignment&) const = default;
  };

  std::string id;
  uint64_t incarnation = 0;
  std::string pci_address;
  std::string node_guid;
  DeviceAddress address;
  std::optional<Assignment> assignment;

  bool operator==(const FoundDevice&) const = default;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_COLLECTOR_FOUND_DEVICE_H_
