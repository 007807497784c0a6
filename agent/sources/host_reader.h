// Sources that read the whole host at once, as tracing does.

#ifndef RDMASCOPE_AGENT_SOURCES_HOST_READER_H_
#define RDMASCOPE_AGENT_SOURCES_HOST_READER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "agent/snapshot.h"
#include "agent/sources/source.h"
#include "agent/traced_owner.h"

namespace rdmascope {

// Says whose a recorded process is or was. Always gives a tenant, which may be
// kKernelTenant or kUnknownTenant. Thread-safe.
using OwnerLookup = std::function<v1::Process(const traced_owner& owner,
                                              absl::Duration monotonic_now)>;

struct TracedDevice {
  // The kernel's ib_device.index, which lasts through renames and moves.
  uint32_t index = 0;
  DeviceAddress address;
};

struct HostTick : Tick {
  // Never empty.
  std::vector<TracedDevice> devices;
  // The time to stamp a reading with.
  std::function<absl::Duration()> now;
};

// What one source found in one tick. Devices are given by index, and the whole
// host by nullopt. What is said of a device that the tick lacks is dropped.
struct HostFindings {
  using Where = std::optional<uint32_t>;

  void Add(Where device, Reading reading) {
    readings.emplace_back(device, std::move(reading));
  }

  // The arguments are those of v1::Problem. Add it at each tick that it lasts.
  void AddProblem(Where device, const std::string& scope,
                  const std::string& counter, const std::string& cause,
                  bool recovered = false) {
    problems.push_back({device, scope, counter, cause, recovered});
  }

  struct Problem {
    Where device;
    std::string scope;
    std::string counter;
    std::string cause;
    bool recovered = false;
  };

  std::vector<std::pair<Where, Reading>> readings;
  std::vector<Problem> problems;
  // Exact counts of AHs alone, to replace the estimate in a device's census.
  // Give the latest at each tick.
  std::map<uint32_t, std::shared_ptr<const ResourceCensus>> exact_ahs;
};

// One source's hold on the host. It is made, called and destroyed on a thread
// of its own, where it may block, and exists only while the kernel has a device
// that the agent reads.
class HostReader {
 public:
  virtual ~HostReader() = default;

  // An error makes the source unavailable for this tick, with that cause.
  virtual absl::Status Read(const HostTick& tick, HostFindings& findings) = 0;

  // The last device has gone, and the reader is about to be destroyed. Not
  // called when the agent stops.
  virtual void Retire() {}
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_HOST_READER_H_
