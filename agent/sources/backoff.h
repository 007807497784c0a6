#ifndef RDMASCOPE_AGENT_SOURCES_BACKOFF_H_
#define RDMASCOPE_AGENT_SOURCES_BACKOFF_H_

#include <algorithm>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/protocol.h"

namespace rdmascope {

// Spaces out attempts at something that keeps failing, since each may cost a
// firmware command and a line in the kernel's log. It waits as long as the
// failure has lasted, up to kMaxInterval, so a single failure costs no wait.
class Backoff {
 public:
  // Returns what `attempt` does or, while waiting, its last failure.
  template <typename Attempt>
  const absl::Status& Try(absl::Duration now, Attempt attempt) {
    if (status_.ok()) {
      failing_since_ = now;
    } else if (now < retry_time_) {
      return status_;
    }
    status_ = attempt();
    if (!status_.ok()) {
      retry_time_ = now + std::min(now - failing_since_, kMaxInterval);
    }
    return status_;
  }

 private:
  absl::Status status_;
  absl::Duration failing_since_;
  absl::Duration retry_time_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BACKOFF_H_
