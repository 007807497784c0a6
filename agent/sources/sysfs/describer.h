#ifndef RDMASCOPE_AGENT_SOURCES_SYSFS_DESCRIBER_H_
#define RDMASCOPE_AGENT_SOURCES_SYSFS_DESCRIBER_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/sources/os/files.h"
#include "agent/sources/source.h"
#include "agent/sources/sysfs/attribute.h"

namespace rdmascope {

// Keeps a device's ports, firmware version and the like up to date. It runs
// before the sources, whichever are on. Every attribute is optional.
class Describer : public DeviceReader {
 public:
  explicit Describer(const DeviceAddress& address);

  void Read(const Tick& tick, DeviceReport& report) override;

 private:
  void Survey(DeviceReport& report);
  void FollowNetdevs(const Tick& tick, DeviceReport& report);

  std::string path_;
  WatchedDirectory ports_;
  absl::Duration next_survey_time_;
  // One for each of the device's ports.
  std::vector<Attribute> netdevs_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SYSFS_DESCRIBER_H_
