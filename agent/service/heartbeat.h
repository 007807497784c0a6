#ifndef RDMASCOPE_AGENT_SERVICE_HEARTBEAT_H_
#define RDMASCOPE_AGENT_SERVICE_HEARTBEAT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/snapshot.h"
#include "common/service_manager.h"
#include "common/unique_fd.h"

namespace rdmascope {

// Tells systemd, and a container's probes, that ticks go on. A hung device or
// an aggregator that is down does not stop it, as a restart cures neither.
class Heartbeat {
 public:
  // `file` is --heartbeat_file, which is made here. Empty for none. `period` is
  // the longest that a tick may take to follow the last.
  static absl::StatusOr<Heartbeat> Create(const std::string& file,
                                          absl::Duration period);

  void OnTick(const Snapshot& snapshot);

 private:
  Heartbeat(UniqueFd file, absl::Duration period);

  UniqueFd file_;
  ServiceManager manager_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SERVICE_HEARTBEAT_H_
