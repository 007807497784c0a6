#include "aggregator/ingest/committer.h"

#include <utility>

namespace rdmascope {

Committer::Committer(Store& store, std::function<absl::Time()> clock)
    : store_(store), clock_(std::move(clock)), thread_([this] { Run(); }) {}

Committer::~Committer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Committer::Submit(Delivery delivery, Done done) {
  const std::lock_guard lock(mutex_);
  deliveries_.push_back(std::move(delivery));
  callbacks_.push_back(std::move(done));
  wake_.notify_one();
}

void Committer::Run() {
  while (true) {
    std::vector<Delivery> deliveries;
    std::vector<Done> callbacks;
    {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return stopping_ || !deliveries_.empty(); });
      if (deliveries_.empty()) return;
      deliveries.swap(deliveries_);
      callbacks.swap(callbacks_);
    }
    const absl::Status status = store_.Commit(deliveries, clock_());
    for (size_t i = 0; i < deliveries.size(); ++i) {
      callbacks[i](status, std::move(deliveries[i].outcome));
    }
  }
}

}  // namespace rdmascope
