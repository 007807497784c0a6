#ifndef RDMASCOPE_AGENT_COLLECTOR_ASSIGNED_DEVICES_H_
#define RDMASCOPE_AGENT_COLLECTOR_ASSIGNED_DEVICES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/collector/device_directory.h"
#include "agent/collector/found_device.h"
#include "agent/sources/resources/census.h"
#include "common/unique_fd.h"

namespace rdmascope {

// Finds the devices that were given to other network namespaces, which takes
// them out of the host's sysfs and netlink when RDMA is in exclusive mode.
//
// With CAP_SYS_ADMIN they are read through a private mount of each namespace's
// sysfs. Without, they are known by the traces they leave, and not read.
class AssignedDevices {
 public:
  AssignedDevices(std::string sysfs_root, Exclusions exclusions,
                  ProcessLookup look_up);

  // Adds them to `devices`, which are the host's own.
  void Append(absl::Duration monotonic_now, std::vector<FoundDevice>& devices);

 private:
  struct Namespace {
    NetworkNamespace handle;
    FoundDevice::Assignment assignment;
    DeviceDirectory directory;
  };

  struct Remembered {
    FoundDevice device;
    // A file of the device. It stays readable, wherever the device goes, until
    // the device is unregistered.
    UniqueFd witness;
  };

  bool InExclusiveMode() const;
  void Search(absl::Duration monotonic_now);
  void AppendReachable(std::vector<FoundDevice>& devices);
  void AppendRemembered(std::vector<FoundDevice>& devices);
  void AppendNeverSeen(std::vector<FoundDevice>& devices) const;

  std::string sysfs_root_;
  Exclusions exclusions_;
  ProcessLookup look_up_;
  absl::Duration next_search_time_ = -absl::InfiniteDuration();
  // Incarnations of the host's own devices at the last call.
  std::vector<uint64_t> at_home_;
  // Those that have devices, by inode.
  std::map<uint64_t, Namespace> namespaces_;
  // By incarnation.
  std::map<uint64_t, Remembered> remembered_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_COLLECTOR_ASSIGNED_DEVICES_H_
