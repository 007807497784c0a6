#ifndef RDMASCOPE_AGENT_UPLINK_UPLINK_H_
#define RDMASCOPE_AGENT_UPLINK_UPLINK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/parcel.h"
#include "agent/spool/spool.h"
#include "common/tls/dialer.h"

namespace rdmascope {

class Link;

// The addresses in --aggregator. InvalidArgument if one is malformed, or not
// safe for `dialer`.
absl::StatusOr<std::vector<std::string>> ParseAggregators(
    absl::string_view flag, const Dialer& dialer);

// Delivers one host's batches to each aggregator, at that aggregator's pace,
// until it acknowledges or refuses them. It connects in the background and logs
// outages and losses. Thread-safe.
class Uplink {
 public:
  struct Options {
    // --aggregator: "host:port,host:port".
    std::string aggregators;
    Dialer dialer;
    // Without a state_dir, batches are kept only in memory.
    SpoolOptions spool;
    // Of unacknowledged batches that are not on disk. Beyond it, the oldest are
    // dropped.
    size_t max_queued_bytes = size_t{64} << 20;
    // The wait between connections doubles from the one to the other.
    absl::Duration min_backoff = absl::Milliseconds(500);
    absl::Duration max_backoff = absl::Seconds(30);
    // A stream that owes a response for this long is replaced.
    absl::Duration response_timeout = absl::Seconds(45);
  };

  // InvalidArgument if an address is malformed, and Aborted if another agent
  // has the spool.
  static absl::StatusOr<std::unique_ptr<Uplink>> Create(const Options& options);

  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;
  // What is neither delivered nor spooled is lost: call Flush() first.
  ~Uplink();

  // Never waits for the network or the disk.
  void Send(Parcel parcel);

  // Waits until nothing is queued. After `timeout`, the error says how many
  // batches each aggregator lacks, and why.
  absl::Status Flush(absl::Duration timeout);

  // Waits until the queue is at most half full; the error is as Flush()'s. A
  // sender that calls this before each Send() is slowed down and loses nothing.
  absl::Status WaitForRoom(absl::Duration timeout);

  // Dropped or refused so far, summed over aggregators.
  uint64_t lost_batches() const;

  // Null if there is none.
  const Spool* spool() const { return spool_.get(); }

 private:
  explicit Uplink(std::shared_ptr<Outbox> outbox);

  absl::Status Arrears() const;

  const std::shared_ptr<Outbox> outbox_;
  std::unique_ptr<Spool> spool_;
  std::vector<std::unique_ptr<Link>> links_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_UPLINK_H_
