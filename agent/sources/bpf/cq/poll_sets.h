#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CQ_POLL_SETS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CQ_POLL_SETS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "agent/sources/bpf/cq/poll_watcher.h"
#include "agent/sources/bpf/summary/top_sets.h"
#include "agent/sources/bpf/trace_sets.h"

namespace rdmascope {

// Turns watches into the scopes cq_polls and busiest_cqs. Each watch has sets
// of its own, so the time between two is unknown, not idle.
class PollSets {
 public:
  PollSets();

  // Returns whether all the time since the last call was watched.
  bool Report(const std::optional<PollWatcher::Watch>& watch,
              const HostTick& tick, HostFindings& findings);

 private:
  // Of the present watch.
  std::optional<absl::Duration> start_;
  // By device and CQ number, in the order of the counters of cq_polls.
  std::map<std::pair<uint32_t, uint32_t>, std::vector<uint64_t>> last_;
  TraceSets modules_;
  TopSets busiest_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CQ_POLL_SETS_H_
