#ifndef RDMASCOPE_AGENT_SOURCES_ETHTOOL_ETHTOOL_H_
#define RDMASCOPE_AGENT_SOURCES_ETHTOOL_ETHTOOL_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/sources/os/threads.h"

namespace rdmascope {

// What `ethtool -S` shows.
struct InterfaceStatistics {
  static constexpr size_t kNameBytes = 32;

  // kNameBytes for each value, padded with NULs.
  absl::string_view names;
  std::span<const uint64_t> values;
};

// Not thread-safe.
class Ethtool {
 public:
  virtual ~Ethtool() = default;

  // The result is valid until the next call. Blocks for as long as the driver
  // does, while the kernel holds its lock on all network configuration.
  virtual absl::StatusOr<InterfaceStatistics> Read(
      const NetworkNamespace& network_namespace, const std::string& netdev) = 0;
};

std::unique_ptr<Ethtool> KernelEthtool();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_ETHTOOL_ETHTOOL_H_
