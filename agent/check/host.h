// The part of --check that is about this host. It changes nothing.

#ifndef RDMASCOPE_AGENT_CHECK_HOST_H_
#define RDMASCOPE_AGENT_CHECK_HOST_H_

#include <string>
#include <vector>

#include "agent/check/checklist.h"
#include "agent/snapshot.h"
#include "agent/sources/sets/config.h"

namespace rdmascope {

struct HostUnderCheck {
  const v1::Host& host;
  // One look by every source that is on, but for `sets`.
  const Snapshot& snapshot;
  // Empty if that source is off.
  std::vector<CounterSetConfig> counter_sets;
  std::string state_dir;
  std::string pin_dir;
  std::string pod_log_dir;
};

Checklist CheckHost(const HostUnderCheck& subject);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_CHECK_HOST_H_
