#ifndef RDMASCOPE_AGENT_COLLECTOR_DEVICE_WORKER_H_
#define RDMASCOPE_AGENT_COLLECTOR_DEVICE_WORKER_H_

#include <chrono>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/collector/found_device.h"
#include "agent/snapshot.h"
#include "agent/sources/source.h"

namespace rdmascope {

// Gives CLOCK_BOOTTIME, or stands in for it. Thread-safe.
using MonotonicClock = std::function<absl::Duration()>;

// Whether a scope's own reading is there. One with an owner or an instance is
// just a part of its scope.
bool HasReading(const std::vector<Reading>& readings, uint32_t port,
                absl::string_view scope);

// How one source fared on one device.
struct SourceOutcome {
  std::vector<v1::Problem> problems;
  // It read nothing, for the reason in its last problem.
  bool failed = false;
};

// Reads one device on a thread of its own. A read that blocks in a driver can
// not be cancelled, so this is what confines it to that device.
class DeviceWorker {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  DeviceWorker(std::shared_ptr<const std::vector<Source>> sources,
               MonotonicClock clock);
  DeviceWorker(const DeviceWorker&) = delete;
  DeviceWorker& operator=(const DeviceWorker&) = delete;
  // Never waits: the thread ends when its read does.
  ~DeviceWorker();

  // Begins a read, unless the last is still in flight. It closes the readers
  // of the sources in `switched_off`.
  void Start(const FoundDevice& device, const Tick& tick,
             const std::set<std::string>& switched_off = {});

  // Waits for the read that Start() began, if it began one, and hands over what
  // has been read by the deadline. `outcomes` gets one for each source.
  void Finish(Deadline deadline, DeviceSnapshot& snapshot,
              std::vector<SourceOutcome>& outcomes);

  // Lets the readers close what they hold. Waits for a read in flight only
  // if counter sets may have settings to undo.
  void Stop(Deadline deadline);

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_COLLECTOR_DEVICE_WORKER_H_
