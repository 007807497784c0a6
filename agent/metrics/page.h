#ifndef RDMASCOPE_AGENT_METRICS_PAGE_H_
#define RDMASCOPE_AGENT_METRICS_PAGE_H_

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/snapshot.h"

namespace rdmascope {

// What the agent's /metrics says: the last tick, with each device's last
// census. One thread may publish while another reads.
class MetricsPage {
 public:
  struct Options {
    v1::Host host;
    // The longest that a tick may take to follow the last, and a census.
    absl::Duration tick_lasts;
    absl::Duration census_lasts;
  };

  explicit MetricsPage(Options options) : options_(std::move(options)) {}

  // It only copies, and never waits for a reader.
  void Publish(Snapshot snapshot);

  // `now` is by CLOCK_BOOTTIME. Unavailable if there is no recent tick, as old
  // counters would pass for idle ones. Each tick is rendered at most once.
  absl::StatusOr<std::string> Text(absl::Duration now);

 private:
  std::shared_ptr<const Snapshot> latest() const;

  const Options options_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> latest_;
  // The reader's.
  std::weak_ptr<const Snapshot> rendered_;
  std::string text_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_METRICS_PAGE_H_
