#ifndef RDMASCOPE_AGENT_UPLINK_LINK_H_
#define RDMASCOPE_AGENT_UPLINK_LINK_H_

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "agent/repeats.h"
#include "agent/spool/outbox.h"
#include "agent/uplink/report_stream.h"
#include "agent/uplink/uplink.h"

namespace rdmascope {

// Keeps a stream to one aggregator open, and sends what the outbox has for it.
// One request is on its way at a time, so a failure has a known cause and a
// live batch waits behind one request at most. Thread-safe.
class Link {
 public:
  using Clock = Outbox::Clock;

  // `aggregator` is the outbox's number for `address`.
  Link(std::string address, size_t aggregator, std::shared_ptr<Outbox> outbox,
       const Uplink::Options& options);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  // Cuts the wait before the next connection short.
  void RetryNow();

  // OK if the aggregator has all. Else what it lacks, and what holds that up.
  absl::Status Arrears() const;

 private:
  using SchemaPtr = std::shared_ptr<const v1::Schema>;

  void Run();
  // These two stream until that fails, and return why.
  absl::Status Connect();
  absl::Status Stream(ReportStream& stream);
  absl::Status Greet(ReportStream& stream);
  absl::Status Deliver(ReportStream& stream, const Load& load);
  absl::Status Write(ReportStream& stream, v1::ReportRequest& request) const;
  absl::StatusOr<v1::ReportResponse> AwaitResponse(ReportStream& stream);
  void Heed(const v1::ReportResponse& response, const Load& load = {});
  // Sees to it that `load` cannot end every stream.
  void OnFailure(const Load& load, const absl::Status& status);
  void OnStreamEnd(const absl::Status& status);
  bool stopping() const;

  const std::string address_;
  const size_t aggregator_;
  const std::shared_ptr<Outbox> outbox_;
  const Uplink::Options options_;

  // The thread's own.
  SchemaPtr sent_schema_;  // The last on this stream.
  SchemaPtr accepted_schema_;
  SchemaPtr refused_schema_;
  size_t request_bytes_;
  bool had_outage_ = false;
  bool announce_ = true;
  Clock::time_point backlog_due_;
  Repeats outages_;
  Repeats warnings_;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  ReportStream* stream_ = nullptr;
  bool retry_now_ = false;
  bool stopping_ = false;
  absl::Duration backoff_;
  // Why the last stream ended. Empty while one works.
  std::string outage_ = "not connected yet";

  std::thread thread_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_LINK_H_
