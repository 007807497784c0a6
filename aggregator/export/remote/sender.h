#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_SENDER_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_SENDER_H_

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "aggregator/alerts/http_post.h"
#include "aggregator/alerts/receiver.h"
#include "aggregator/export/remote/target.h"

namespace rdmascope {

// Posts to one receiver.
class Sender {
 public:
  struct Answer {
    // The error has the start of the receiver's own words.
    Outcome outcome;
    // Whether the receiver may have taken it, though it did not say so.
    bool in_doubt = false;
    // A 4xx that is about the caller or the path, and not about the samples.
    bool shut_out = false;
    absl::Duration retry_after;
  };

  Answer Send(const RemoteTarget& target, const std::string& body,
              const std::function<bool()>& cancelled);

  // Asks with an empty request. Unavailable if the receiver is not there, or
  // shuts this caller out.
  absl::Status Probe(const RemoteTarget& target,
                     const std::function<bool()>& cancelled);

  // That the receiver is there, and that `time` is not in its future: such a
  // sample can make it refuse all those of the present, from every writer.
  // Unless an answer has told its time, it probes.
  absl::Status CheckClock(const RemoteTarget& target, absl::Time time,
                          const std::function<bool()>& cancelled);

  // The next request connects anew, with the TLS files as they are then.
  void HangUp() { client_.reset(); }

 private:
  struct Contact {
    std::chrono::steady_clock::time_point when;
    std::optional<absl::Time> date;
  };

  std::optional<HttpClient> client_;
  std::optional<Contact> last_contact_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_SENDER_H_
