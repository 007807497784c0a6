// Counts one device's verbs objects by owner.

#ifndef RDMASCOPE_AGENT_SOURCES_RESOURCES_CENSUS_H_
#define RDMASCOPE_AGENT_SOURCES_RESOURCES_CENSUS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/snapshot.h"
#include "agent/sources/netlink/nldev.h"

namespace rdmascope {

// The process that a thread belongs to, if that can be seen. Thread-safe.
using ProcessLookup = std::function<std::optional<v1::Process>(
    uint32_t thread, absl::Duration monotonic_now)>;

// Whether creating an AH enters the kernel at all.
bool KernelSeesAhs(const v1::Device& device);

// Takes one census after another of one device. Not thread-safe.
class CensusTaker {
 public:
  // A type that could not be counted by owner.
  struct Gap {
    std::string type;
    std::string cause;
  };

  struct Result {
    ResourceCensus census;
    std::vector<Gap> gaps;
  };

  // What `own_pid` holds is left out: the agent is no tenant.
  CensusTaker(ProcessLookup look_up, uint32_t own_pid);

  absl::StatusOr<Result> Take(Nldev& nldev, const v1::Device& device,
                              absl::Duration monotonic_now);

 private:
  ProcessLookup look_up_;
  uint32_t own_pid_;
  // Who had each context at the last census. The kernel stops naming an owner
  // once the thread that made an object exits.
  std::map<uint32_t, v1::Process> context_owners_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_RESOURCES_CENSUS_H_
