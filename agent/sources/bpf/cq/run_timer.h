#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CQ_RUN_TIMER_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CQ_RUN_TIMER_H_

#include <cstdint>

#include "absl/time/time.h"
#include "agent/sources/bpf/summary/summary.h"
#include "common/unique_fd.h"

namespace rdmascope {

// Learns what one run of a probe costs from the kernel's BPF statistics. Those
// slow every BPF program on the host, so it holds them on only from one Step()
// to the next, every few minutes, and only if the probes are busy.
class RunTimer {
 public:
  explicit RunTimer(const ProbeGroup& probes) : probes_(probes) {}

  // Takes the number of runs since the last step, and returns their cost.
  absl::Duration Step(uint64_t runs, absl::Duration now);

  // Switches the statistics off, as no step is coming soon.
  void Pause() { statistics_ = {}; }

 private:
  const ProbeGroup& probes_;
  // A cautious guess, for a host that will not measure.
  absl::Duration cost_ = absl::Nanoseconds(200);
  absl::Duration next_timing_;
  UniqueFd statistics_;
  ProgramStats before_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CQ_RUN_TIMER_H_
