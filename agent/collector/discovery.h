#ifndef RDMASCOPE_AGENT_COLLECTOR_DISCOVERY_H_
#define RDMASCOPE_AGENT_COLLECTOR_DISCOVERY_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/collector/assigned_devices.h"
#include "agent/collector/device_directory.h"
#include "agent/collector/found_device.h"
#include "agent/sources/resources/census.h"

namespace rdmascope {

// Gives each device an id that no other has, and sorts them by it: its PCI
// address, else its GUID, else its name. Where several would have the same, the
// first to be registered does, and the others append their GUID or name. One
// that is among `previous` keeps its id.
void AssignIds(const std::vector<FoundDevice>& previous,
               std::vector<FoundDevice>& devices);

// Keeps the list of the host's devices. It never asks a driver anything, so a
// hung device cannot hold it up.
class Discovery {
 public:
  Discovery(const std::string& sysfs_root, const Exclusions& exclusions,
            ProcessLookup look_up);

  void Refresh(absl::Duration monotonic_now);

  // In the order of their ids.
  const std::vector<FoundDevice>& devices() const { return devices_; }
  // Why that list may be incomplete.
  const std::vector<v1::Problem>& problems() const { return problems_; }

 private:
  DeviceDirectory own_;
  // Absent for a tree of plain files.
  std::optional<AssignedDevices> assigned_;
  // As last found, without ids.
  std::vector<FoundDevice> found_;
  std::vector<FoundDevice> devices_;
  std::vector<v1::Problem> problems_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_COLLECTOR_DISCOVERY_H_
