#ifndef RDMASCOPE_AGGREGATOR_INGEST_COMMITTER_H_
#define RDMASCOPE_AGGREGATOR_INGEST_COMMITTER_H_

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "aggregator/store/store.h"

namespace rdmascope {

// Group commit: all deliveries that come during one sync share the next.
class Committer {
 public:
  // Runs on the committer's thread, after the sync. It must not block.
  using Done = std::function<void(const absl::Status&, v1::ReportResponse)>;

  // `store` must outlive this.
  Committer(Store& store, std::function<absl::Time()> clock);

  // Finishes what was submitted.
  ~Committer();

  // Thread-safe. The queue has no bound: each stream submits one at a time.
  void Submit(Delivery delivery, Done done);

 private:
  void Run();

  Store& store_;
  const std::function<absl::Time()> clock_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Delivery> deliveries_;
  std::vector<Done> callbacks_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INGEST_COMMITTER_H_
