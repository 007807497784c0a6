#ifndef RDMASCOPE_AGENT_UPLINK_LINK_H_
#define RDMASCOPE_AGENT_UPLINK_LINK_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "agent/uplink/outbox.h"
#include "agent/uplink/uplink.h"

namespace grpc {
class ClientContext;
}

namespace rdmascope {

// Keeps a stream to one aggregator open, and its outbox moving. Thread-safe.
class Link {
 public:
  using Clock = std::chrono::steady_clock;

  Link(std::string address, const Uplink::Options& options);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  void Send(std::shared_ptr<const Parcel> parcel);

  // Cuts the wait before the next connection short.
  void RetryNow();

  // Waits until at most `bytes` are queued. The error says what holds them up.
  absl::Status WaitUntilQueued(size_t bytes, Clock::time_point deadline);

  uint64_t lost_batches() const;

 private:
  // Keeps a lasting problem from filling the log.
  class Repeats {
   public:
    // False for what was last said, within the hour and but for its numbers.
    bool IsNews(std::string message);

   private:
    std::string last_;
    Clock::time_point last_time_;
  };

  void Run();
  // Streams until that fails, and returns why.
  absl::Status Stream(const v1::ReportRequest& first,
                      grpc::ClientContext& context);
  // Nothing if the stream is over.
  std::optional<v1::ReportRequest> WaitForRequest();
  void OnResponse(const v1::ReportResponse& response);
  // These two need mutex_ held.
  void OnStreamEnd(const absl::Status& status);
  void Lose(size_t batches, Repeats& repeats, const std::string& why);

  const std::string address_;
  const Uplink::Options options_;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  Outbox outbox_;
  grpc::ClientContext* context_ = nullptr;  // Of the current stream.
  uint64_t responses_ = 0;                  // On it.
  bool stream_ended_ = false;
  bool stalled_ = false;
  bool retry_now_ = false;
  bool stopping_ = false;
  absl::Duration backoff_;
  // Since when a response is due.
  Clock::time_point waiting_since_;
  // Why the last stream ended. Empty while one works.
  std::string outage_ = "not connected yet";
  uint64_t lost_batches_ = 0;
  Repeats outages_;
  Repeats overflows_;
  Repeats refusals_;

  std::thread thread_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_LINK_H_
