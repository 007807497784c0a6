#ifndef RDMASCOPE_AGGREGATOR_SERVER_TURNSTILE_H_
#define RDMASCOPE_AGGREGATOR_SERVER_TURNSTILE_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"

namespace rdmascope {

// Lets one call at a time do costly work. Thread-safe.
class Turnstile {
 public:
  // Waits for its turn, unless `cancelled` is set and comes true first. `work`
  // returns a Status or a StatusOr.
  template <typename Work>
  auto Run(const std::function<bool()>& cancelled, Work work)
      -> decltype(work()) {
    if (!Enter(cancelled)) return absl::CancelledError("the caller has gone");
    const absl::Cleanup leave = [this] {
      const std::lock_guard lock(mutex_);
      taken_ = false;
      freed_.notify_all();
    };
    return work();
  }

  // The same, but ResourceExhausted if its turn has not come after `wait`.
  template <typename Work>
  auto RunSoon(std::chrono::milliseconds wait,
               const std::function<bool()>& cancelled, Work work)
      -> decltype(work()) {
    const auto until = std::chrono::steady_clock::now() + wait;
    bool late = false;
    auto result = Run(
        [&] {
          late = std::chrono::steady_clock::now() >= until;
          return late || (cancelled && cancelled());
        },
        work);
    if (late) return absl::ResourceExhaustedError("another call has the turn");
    return result;
  }

 private:
  bool Enter(const std::function<bool()>& cancelled) {
    std::unique_lock lock(mutex_);
    while (taken_) {
      if (cancelled && cancelled()) return false;
      freed_.wait_for(lock, std::chrono::milliseconds(100));
    }
    taken_ = true;
    return true;
  }

  std::mutex mutex_;
  std::condition_variable freed_;
  bool taken_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_TURNSTILE_H_
