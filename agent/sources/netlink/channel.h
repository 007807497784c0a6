// Requests to the kernel's RDMA netlink interface (nldev), and their replies.

#ifndef RDMASCOPE_AGENT_SOURCES_NETLINK_CHANNEL_H_
#define RDMASCOPE_AGENT_SOURCES_NETLINK_CHANNEL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/sources/os/threads.h"

struct nlmsghdr;

namespace rdmascope {

struct NetlinkRequest {
  int command = 0;  // RDMA_NLDEV_CMD_*.
  bool dump = false;
  std::optional<uint32_t> device;
  std::optional<uint32_t> port;
  // Include driver-specific objects. Linux 6.1 ignores this in RES_* commands
  // and rejects it in others.
  bool driver_details = false;
  const char* chardev_type = nullptr;
  // Further 32-bit attributes, by type.
  std::vector<std::pair<int, uint32_t>> numbers;
  // For STAT_SET, the indexes of all optional counters that are to be on.
  std::optional<std::vector<uint32_t>> optional_counters;
};

using NetlinkHandler = absl::FunctionRef<void(nlmsghdr&)>;

// Not thread-safe.
class NetlinkChannel {
 public:
  virtual ~NetlinkChannel() = default;

  // Passes each message of the reply to `handle`. A dump can fail after some
  // have been passed. Blocks for as long as the driver does. After OutOfRange,
  // which is a dump that would never end, the channel is of no further use.
  virtual absl::Status Exchange(const NetlinkRequest& request,
                                NetlinkHandler handle) = 0;
};

// If ib_core is not loaded, this makes the kernel load it.
absl::StatusOr<std::unique_ptr<NetlinkChannel>> ConnectNetlink(
    const NetworkNamespace& network_namespace);

using NetlinkConnector = std::function<decltype(ConnectNetlink)>;

// Handles the messages in one datagram that answer the request `sequence`.
// Returns whether the reply is complete, or the kernel's error.
absl::StatusOr<bool> ConsumeDatagram(std::span<char> datagram,
                                     uint32_t sequence, bool dump,
                                     NetlinkHandler handle);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_NETLINK_CHANNEL_H_
