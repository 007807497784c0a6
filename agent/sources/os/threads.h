// Threads, and the network namespaces that they can enter.

#ifndef RDMASCOPE_AGENT_SOURCES_OS_THREADS_H_
#define RDMASCOPE_AGENT_SOURCES_OS_THREADS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace rdmascope {

// Fails when the process is at its limit of threads. `name` shows in ps.
absl::StatusOr<std::thread> StartThread(const std::string& name,
                                        std::function<void()> body);

// Names a network namespace without keeping it alive. A descriptor, socket or
// thread in a pod's namespace would, and so keep the pod's device from ever
// returning to the host: hold none of them between ticks.
struct NetworkNamespace {
  // Such as /proc/1234/ns/net. Empty for the agent's own.
  std::string path;
  uint64_t inode = 0;

  bool is_own() const { return path.empty(); }
  bool operator==(const NetworkNamespace&) const = default;

  // Calls `body` inside the namespace. Any but the agent's own is entered by a
  // short-lived thread, which needs CAP_SYS_ADMIN.
  absl::Status Run(absl::FunctionRef<absl::Status()> body) const;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_OS_THREADS_H_
