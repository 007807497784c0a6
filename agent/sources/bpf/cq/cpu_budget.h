#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CQ_CPU_BUDGET_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CQ_CPU_BUDGET_H_

#include <optional>

#include "absl/time/time.h"

namespace rdmascope {

// Decides when probes may be attached, so that they take no more than a share
// of one core on average.
//
// It is a token bucket that holds kShortestRest's worth of that share. Probes
// watch until it is empty and rest until it is full, so the busier the host,
// the shorter each watch, while watches come about as often. What a watch
// overspends lengthens the rest after it.
class CpuBudget {
 public:
  static constexpr absl::Duration kShortestRest = absl::Seconds(10);
  static constexpr absl::Duration kLongestRest = absl::Minutes(1);

  // `share` is above 0: 0.01 for 1% of one core. The bucket starts full.
  explicit CpuBudget(double share);

  // Call when the probes have been attached, which may_watch() must allow.
  void BeginWatch(absl::Duration now);

  // Takes the CPU time that was spent since the last call.
  void Charge(absl::Duration cpu_time, absl::Duration now);

  bool may_watch() const { return may_watch_; }

  // When Charge() is next due.
  absl::Duration NextCheck() const;

 private:
  double share_;
  absl::Duration last_check_;
  // CPU time, in the bucket. Negative for a debt.
  absl::Duration credit_;
  // Cores that the probes were using at the last check. Unset before a watch's
  // first.
  std::optional<double> load_;
  bool may_watch_ = true;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CQ_CPU_BUDGET_H_
