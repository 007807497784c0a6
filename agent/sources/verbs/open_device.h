#ifndef RDMASCOPE_AGENT_SOURCES_VERBS_OPEN_DEVICE_H_
#define RDMASCOPE_AGENT_SOURCES_VERBS_OPEN_DEVICE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "agent/sources/source.h"

struct ibv_context;

namespace rdmascope {

struct CloseVerbsDevice {
  void operator()(ibv_context* context) const;
};
using VerbsContext = std::unique_ptr<ibv_context, CloseVerbsDevice>;

// For a device in the agent's own network namespace. Loads no kernel module.
absl::StatusOr<VerbsContext> OpenVerbsDevice(const DeviceAddress& address);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_VERBS_OPEN_DEVICE_H_
