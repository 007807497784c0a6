#ifndef RDMASCOPE_AGGREGATOR_ALERTS_COURIER_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_COURIER_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "aggregator/alerts/hooks.h"
#include "aggregator/alerts/outbox.h"

namespace rdmascope {

// Takes one destination its outbox, resends and heartbeats, on a thread of its
// own, so that it delays nothing else. A notification is tried until it is
// accepted or refused for good; those with one dedup_key stay in order.
// Thread-safe.
class Courier {
 public:
  // Called on the courier's thread.
  struct Sources {
    std::function<absl::Time()> clock;
    // Whether a heartbeat would be true.
    std::function<bool()> healthy;
    // The open incidents that a destination has been told of, as they are now.
    std::function<std::vector<v1::Notification>(const Destination&)> firing;
  };

  // `outbox` must outlive this.
  Courier(Destination destination, Outbox& outbox, Sources sources);

  // Goes on with the new settings, at once. The name must be the same.
  void Reconfigure(Destination destination);
  // Says that the outbox has something new.
  void Wake();
  // Lets several stop together. Destruction then takes at most a second.
  void RequestStop() { thread_.request_stop(); }

  v1::HookStatus Status() const;
  // Why what was delivered is still in the outbox, if any is.
  absl::Status removal_failure() const;

 private:
  // Waits go by this, as the wall clock may step.
  using Steady = std::chrono::steady_clock;

  void Run(const std::stop_token& stop);
  // These return false if something must be tried again.
  bool DeliverOutbox();
  bool RemoveSettled();
  bool Resend();
  bool Beat();

  // Notes that an item was accepted, or refused for good.
  void Settle(const Outbox::Item& item, const Outcome& outcome);
  Outcome Send(std::span<const v1::Notification> notifications);
  // Notes the error, logs it unless the last attempt failed too, and is false.
  bool Fail(absl::string_view error);

  Outbox& outbox_;
  const Sources sources_;

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  bool woken_ = false;
  std::optional<Destination> next_destination_;
  v1::HookStatus status_;
  absl::Status removal_failure_;

  // Only the thread uses these.
  Destination destination_;
  std::stop_token stop_;
  // A success hides no failure of the same round.
  bool failed_in_round_ = false;
  Steady::time_point resend_due_;
  Steady::time_point beat_due_;
  // By position: what is settled but still in the outbox, with the reason if it
  // was refused.
  std::map<uint64_t, std::optional<std::string>> settled_;
  // By dedup_key, with when each was accepted.
  std::map<std::string, std::pair<Steady::time_point, v1::Notification>>
      lately_cleared_;

  std::jthread thread_;  // Last, as it uses the rest.
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_COURIER_H_
