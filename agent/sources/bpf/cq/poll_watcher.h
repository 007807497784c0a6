#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CQ_POLL_WATCHER_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CQ_POLL_WATCHER_H_

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/sources/bpf/bpf_object.h"
#include "agent/sources/bpf/cq/cpu_budget.h"
#include "agent/sources/bpf/cq/cq_maps.h"
#include "agent/sources/bpf/cq/run_timer.h"
#include "agent/sources/bpf/summary/summary.h"

namespace rdmascope {

// Keeps the polling probes attached for as much of the time as their budget
// allows. It has a thread of its own, since a watch may be far shorter than a
// tick, and pins nothing, so the probes end with the process.
class PollWatcher {
 public:
  using Clock = std::function<absl::Duration()>;

  // What was counted in one unbroken stretch of time.
  struct Watch {
    absl::Duration start;
    absl::Duration time;  // Of these counts.
    bool ended = false;
    // A freed CQ is given once.
    std::vector<std::pair<cq_name, cq_activity>> cqs;
  };

  // `object` is cq.bpf.c, loaded. It and `probes` must outlive the result.
  static absl::StatusOr<std::unique_ptr<PollWatcher>> Start(
      const BpfObject& object, const ProbeGroup& probes, double cpu_share,
      Clock clock);
  PollWatcher(const PollWatcher&) = delete;
  PollWatcher& operator=(const PollWatcher&) = delete;
  ~PollWatcher();

  // The present watch, or else the last one if its end has not been read. The
  // next does not begin until it has.
  absl::StatusOr<std::optional<Watch>> Read();

 private:
  PollWatcher(const ProbeGroup& probes, double cpu_share, Clock clock);

  void Run();
  absl::Status Step();
  absl::Status Begin();
  void End();
  absl::Status CopyCounts(Watch& watch) const;

  const ProbeGroup& probes_;
  const Clock clock_;
  BpfMap activities_;
  BpfMap watching_;
  std::thread thread_;

  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  CpuBudget budget_;
  RunTimer timer_;
  uint64_t charged_runs_ = 0;
  absl::Duration attach_cost_;
  std::vector<BpfLink> links_;
  // Without its counts. Unset once its end has been read.
  std::optional<Watch> watch_;
  // Stops the probes until it has been read.
  absl::Status failure_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CQ_POLL_WATCHER_H_
