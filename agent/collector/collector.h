#ifndef RDMASCOPE_AGENT_COLLECTOR_COLLECTOR_H_
#define RDMASCOPE_AGENT_COLLECTOR_COLLECTOR_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/collector/device_worker.h"
#include "agent/collector/discovery.h"
#include "agent/collector/host_worker.h"
#include "agent/snapshot.h"
#include "agent/sources/source.h"

namespace rdmascope {

// CLOCK_BOOTTIME.
absl::Duration TimeSinceBoot();

// Reads the host: finds its devices and has every source read each of them, all
// devices at once. Not thread-safe.
class Collector {
 public:
  struct Options {
    std::string sysfs_root = "/sys";
    Exclusions exclusions;
    std::vector<Source> sources;
    ProcessLookup look_up_process;
    // How often Collect() is called, and a multiple of that.
    absl::Duration interval = absl::Seconds(10);
    absl::Duration census_interval = absl::Seconds(30);
    // How long Collect() waits for a device. It does not wait again for one
    // that is still busy from an earlier call.
    absl::Duration device_timeout = absl::Seconds(5);
    // How much longer the first Collect() waits for a host-wide source.
    absl::Duration start_up_time;
    MonotonicClock clock = TimeSinceBoot;
    DeviceIndexLookup find_device_index = FindDeviceIndex;
  };

  explicit Collector(Options options);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  // Does not wait for a device that hangs.
  ~Collector();

  // What cannot be read is among the sources' problems. The result is valid
  // until the next call.
  const Snapshot& Collect(absl::Time now);

  // From the next Collect() on, these sources let go of what they hold and undo
  // what they have set. The others are undisturbed, and those that an earlier
  // call named come back.
  void SwitchOff(std::set<std::string> sources);

  // Has snapshots list `status` after the sources, in place of the last such.
  void SetExtraStatus(v1::SourceStatus status);

 private:
  Tick NextTick();
  DeviceWorker::Deadline Deadline() const;
  void Summarise();
  void AddHostOutcome(HostOutcome outcome, v1::SourceStatus& status);
  void UseExactAhs(const ResourceCensus& exact, DeviceSnapshot& device);
  void Conclude(const Source& source, bool failed,
                v1::SourceStatus& status) const;

  const Options options_;
  const std::shared_ptr<const std::vector<Source>> sources_;
  std::set<std::string> switched_off_;
  Discovery discovery_;
  // By device id.
  std::map<std::string, DeviceWorker> workers_;
  // By the index of their source.
  std::map<size_t, HostWorker> host_workers_;
  std::optional<absl::Duration> last_census_time_;
  Snapshot snapshot_;
  // For each device of the snapshot, for each source.
  std::vector<std::vector<SourceOutcome>> outcomes_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_COLLECTOR_COLLECTOR_H_
