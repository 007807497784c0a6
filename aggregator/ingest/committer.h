#ifndef RDMASCOPE_AGGREGATOR_INGEST_COMMITTER_H_
#define RDMASCOPE_AGGREGATOR_INGEST_COMMITTER_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "aggregator/ingest/pacer.h"
#include "aggregator/store/store.h"

namespace rdmascope {

// In bytes of requests.
struct QueueLimits {
  // Of each queue. Past it, streams end with Unavailable.
  size_t queued = size_t{128} << 20;
  // Past this much backlog, more is sent back unacknowledged with a pause, so
  // that its stream is free for live batches.
  size_t backlog = size_t{8} << 20;
  // The most backlog in one commit, which is all that a live batch waits for.
  size_t slice = size_t{2} << 20;
};

// Group commit: all live deliveries that come during one sync share the next.
// Backlogs get a slice between two such commits.
class Committer {
 public:
  // Runs at once, or on the committer's thread after the sync. It must not
  // block.
  using Done = std::function<void(const absl::Status&, v1::ReportResponse)>;

  struct Job {
    Delivery delivery;
    // Of its request.
    size_t bytes = 0;
    // It waits with the backlogs. Unless the delivery says that it is one, its
    // agent may not know of pauses, so it is never sent back.
    bool gives_way = false;
    // Its agent may have a backlog to send next.
    bool wants_turn = false;
    Done done;
  };

  // `store` must outlive this.
  Committer(Store& store, std::function<absl::Time()> clock,
            QueueLimits limits = {});

  // Finishes what was submitted.
  ~Committer();

  // Thread-safe.
  void Submit(Job job);

 private:
  struct Queue {
    std::deque<Job> jobs;
    // With those being committed.
    size_t bytes = 0;
  };

  void Run();
  // These two need mutex_.
  bool HasFullCommit() const;
  std::deque<Job> TakeSlice();
  void Commit(std::deque<Job> jobs, Queue& from);

  Store& store_;
  const std::function<absl::Time()> clock_;
  const QueueLimits limits_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Queue live_;
  Queue backlog_;
  Pacer pacer_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INGEST_COMMITTER_H_
