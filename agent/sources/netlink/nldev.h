// The nldev commands that the agent uses, with their replies parsed.

#ifndef RDMASCOPE_AGENT_SOURCES_NETLINK_NLDEV_H_
#define RDMASCOPE_AGENT_SOURCES_NETLINK_NLDEV_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/sources/netlink/channel.h"
#include "agent/sources/source.h"

namespace rdmascope {

struct NetlinkDevice {
  uint32_t index = 0;
  std::string name;
  std::string node_guid;  // Spelled as in sysfs.
};

// Those that are visible in the channel's network namespace.
absl::StatusOr<std::vector<NetlinkDevice>> ListNetlinkDevices(
    NetlinkChannel& channel);

// The kinds of object that the kernel tracks. Address handles are not one.
enum class ObjectKind { kContext, kPd, kQp, kMr, kSrq, kCq, kCmId };

// One entry of a resource dump. Keys and addresses are never taken from it.
struct VerbsObject {
  // Unique among the device's objects of this kind.
  std::optional<uint32_t> id;
  // The thread that made it. 0 if that has exited or is in a pid namespace that
  // we cannot see, and for the kernel's objects.
  uint32_t thread = 0;
  // Set for the kernel's objects.
  std::optional<std::string> module;
  // What a user's object belongs to, where the kernel says.
  std::optional<uint32_t> pd;
  std::optional<uint32_t> context;
  uint64_t use_count = 0;
  uint64_t bytes = 0;  // Of an MR.
};

// What the kernel's automatic mode gives each counter of its own: a sum of
// these.
inline constexpr uint32_t kByQpType = 1;
inline constexpr uint32_t kByThread = 2;

// How a port's QPs come to be bound to counters.
struct CounterMode {
  // 0 unless the mode is automatic.
  uint32_t auto_mask = 0;
  // It is not automatic, and some QP is bound.
  bool manual = false;
};

// A group of the driver's counters to which QPs are bound. It starts at zero
// and goes with its last QP, after which its id is used again.
struct QpCounter {
  uint32_t id = 0;
  bool automatic = false;
  // These two as far as automatic mode groups by them. `thread` is as in
  // VerbsObject, and `qp_type` is the kernel's enum ib_qp_type.
  uint32_t thread = 0;
  std::optional<uint8_t> qp_type;
  std::vector<uint32_t> qps;  // Sorted.
  std::vector<std::pair<std::string, uint64_t>> values;
};

// A port counter that counts only while it is switched on.
struct OptionalCounter {
  std::string name;
  uint32_t index = 0;
  bool enabled = false;
};

// One device as netlink knows it. Not thread-safe.
class Nldev {
 public:
  // Finds the device by name, and checks its GUID if one is given. Do not keep
  // the result between ticks unless the namespace is the agent's own.
  static absl::StatusOr<Nldev> Open(const NetlinkConnector& connect,
                                    const DeviceAddress& address,
                                    absl::string_view node_guid);

  uint32_t index() const { return index_; }

  // The kernel's enum rdma_driver_id. Makes the kernel load ib_uverbs.
  absl::StatusOr<uint32_t> DriverId();

  // One consistent sample, for one query of the driver.
  absl::Status PortCounters(
      uint32_t port,
      absl::FunctionRef<void(absl::string_view name, uint64_t value)> add);

  // Lacks the kinds that this kernel does not track. Does not ask the driver.
  absl::StatusOr<std::map<ObjectKind, uint64_t>> CountObjects();

  // Each object once. Those made or destroyed meanwhile can make the kernel
  // skip others. For QPs, it queries the driver once for each.
  absl::StatusOr<std::vector<VerbsObject>> DumpObjects(
      ObjectKind kind, std::optional<uint32_t> port = std::nullopt);

  // NotFound unless the QP exists and has been given this port.
  absl::StatusOr<VerbsObject> FindQp(uint32_t port, uint32_t number);

  absl::StatusOr<CounterMode> GetCounterMode(uint32_t port);

  // Queries the driver once for each. Can skip some, as DumpObjects() can.
  absl::StatusOr<std::vector<QpCounter>> DumpQpCounters(uint32_t port);

  absl::StatusOr<std::vector<OptionalCounter>> OptionalCounters(uint32_t port);

  // The rest change the device for every program, and need CAP_NET_ADMIN.

  // A mask of 0 ends automatic mode, and leaves QPs bound. Success does not
  // show that the driver can bind any.
  absl::Status SetAutoMode(uint32_t port, uint32_t mask);

  // Binds the QP to a new counter, and returns that counter's id.
  absl::StatusOr<uint32_t> BindQp(uint32_t port, uint32_t qp);

  // Fails while the mode is automatic.
  absl::Status UnbindQp(uint32_t port, uint32_t qp, uint32_t counter);

  // Switches each on or off. One that is left out is switched off.
  absl::Status SetOptionalCounters(
      uint32_t port, const std::vector<OptionalCounter>& counters);

 private:
  Nldev(std::unique_ptr<NetlinkChannel> channel, uint32_t index);

  std::unique_ptr<NetlinkChannel> channel_;
  uint32_t index_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_NETLINK_NLDEV_H_
