#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CM_EVENT_COUNTER_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CM_EVENT_COUNTER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/sources/bpf/bpf_map.h"
#include "common/unique_fd.h"

namespace rdmascope {

// Counts the events of any tracepoints, knowing only their names.
class EventCounter {
 public:
  static absl::StatusOr<EventCounter> Attach(
      const std::vector<std::string>& tracepoints);

  // In the order of the tracepoints.
  absl::StatusOr<std::vector<uint64_t>> Counts() const;

  // Events that the kernel kept from the programs.
  absl::StatusOr<uint64_t> Missed() const;

 private:
  BpfMap counts_;
  std::vector<UniqueFd> programs_;
  std::vector<UniqueFd> links_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CM_EVENT_COUNTER_H_
