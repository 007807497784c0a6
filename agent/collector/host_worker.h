#ifndef RDMASCOPE_AGENT_COLLECTOR_HOST_WORKER_H_
#define RDMASCOPE_AGENT_COLLECTOR_HOST_WORKER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/collector/device_worker.h"
#include "agent/collector/found_device.h"
#include "agent/snapshot.h"
#include "agent/sources/source.h"

namespace rdmascope {

using DeviceIndexLookup =
    std::function<absl::StatusOr<uint32_t>(const FoundDevice&)>;

// The kernel's ib_device.index, by netlink.
absl::StatusOr<uint32_t> FindDeviceIndex(const FoundDevice& device);

// What one host-wide source gave in one tick.
struct HostOutcome : SourceOutcome {
  // By device id.
  std::map<std::string, std::vector<Reading>> device_readings;
  std::map<std::string, std::shared_ptr<const ResourceCensus>> exact_ahs;
  std::vector<Reading> host_readings;
};

// Reads one host-wide source on a thread of its own, so that it cannot hold up
// a tick. There is no thread, and no reader, until the kernel has a device.
class HostWorker {
 public:
  HostWorker(Source source, MonotonicClock clock, DeviceIndexLookup find_index);
  HostWorker(const HostWorker&) = delete;
  HostWorker& operator=(const HostWorker&) = delete;
  // Never waits: the thread ends when its read does.
  ~HostWorker();

  // Begins a read, unless the last is still in flight.
  void Start(const std::vector<FoundDevice>& devices, const Tick& tick);

  // Waits for the read that Start() began, if it began one. If that is late,
  // gives the read before it if that was late too, or else a failure.
  HostOutcome Finish(DeviceWorker::Deadline deadline);

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_COLLECTOR_HOST_WORKER_H_
