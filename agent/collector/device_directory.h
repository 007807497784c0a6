#ifndef RDMASCOPE_AGENT_COLLECTOR_DEVICE_DIRECTORY_H_
#define RDMASCOPE_AGENT_COLLECTOR_DEVICE_DIRECTORY_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "agent/collector/found_device.h"
#include "agent/sources/os/files.h"

namespace rdmascope {

// --exclude_devices: shell patterns for names and PCI addresses.
struct Exclusions {
  std::vector<std::string> patterns;

  bool Match(const std::string& name_or_address) const;
};

// Such as "0000:3b:00.1".
bool IsPciAddress(absl::string_view text);

// The devices in one sysfs's class/infiniband. Their ids are left empty.
class DeviceDirectory {
 public:
  // `origin` is the address of the sysfs's root. Of an excluded device, nothing
  // is opened.
  DeviceDirectory(DeviceAddress origin, Exclusions exclusions);

  // Looks again. After an error, the devices are those that it last saw.
  absl::Status Refresh();

  void AppendDevices(std::vector<FoundDevice>& devices) const;

  // The names of links that lead nowhere.
  const std::vector<std::string>& dangling() const { return dangling_; }

 private:
  struct Entry {
    WatchedDirectory directory;
    std::optional<FoundDevice> device;
    bool dangling = false;
  };

  void Identify(const std::string& name, Entry& entry) const;

  DeviceAddress origin_;
  std::string path_;
  Exclusions exclusions_;
  std::map<std::string, Entry> entries_;
  std::vector<std::string> dangling_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_COLLECTOR_DEVICE_DIRECTORY_H_
