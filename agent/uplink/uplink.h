#ifndef RDMASCOPE_AGENT_UPLINK_UPLINK_H_
#define RDMASCOPE_AGENT_UPLINK_UPLINK_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/uplink/parcel.h"

namespace rdmascope {

class Link;

// Delivers one host's batches to each aggregator, at that aggregator's pace,
// until it acknowledges or refuses them. It connects in the background and logs
// outages and losses. Thread-safe.
class Uplink {
 public:
  struct Options {
    // --aggregator: "host:port,host:port".
    std::string aggregators;
    // Of unacknowledged batches, for each aggregator. Beyond it, the oldest
    // are dropped.
    size_t max_queued_bytes = size_t{64} << 20;
    // The wait between connections doubles from the one to the other.
    absl::Duration min_backoff = absl::Milliseconds(500);
    absl::Duration max_backoff = absl::Seconds(15);
  };

  // InvalidArgument if an address is malformed.
  static absl::StatusOr<std::unique_ptr<Uplink>> Create(const Options& options);

  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;
  // Gives up what is still queued: call Flush() first.
  ~Uplink();

  // Never waits for the network.
  void Send(Parcel parcel);

  // Waits until nothing is queued. After `timeout`, the error says how many
  // batches each aggregator lacks, and why.
  absl::Status Flush(absl::Duration timeout);

 private:
  Uplink();

  std::vector<std::unique_ptr<Link>> links_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_UPLINK_H_
