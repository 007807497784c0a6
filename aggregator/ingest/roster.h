#ifndef RDMASCOPE_AGGREGATOR_INGEST_ROSTER_H_
#define RDMASCOPE_AGGREGATOR_INGEST_ROSTER_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/store/store.h"

namespace rdmascope {

// The open streams of each host. It finds clones: two streams whose batches
// are both being read now. One that only has yet to be found dead, after its
// agent restarted or reconnected, brings nothing so recent. Thread-safe.
class Roster {
 public:
  static constexpr size_t kMaxStreams = 8;

  class Seat;

  // Unavailable if the host has too many. The roster must outlive the seat.
  absl::StatusOr<std::unique_ptr<Seat>> Join(const std::string& host_id);

 private:
  struct Stream {
    // Of its fresh batches. The run is 0 until it has had one.
    uint64_t run_id = 0;
    std::string boot_id;
    UnixMs since = 0;
    UnixMs live_until = 0;
    // The least that an arrival has been beyond a batch's monotonic time.
    int64_t lag_ms = 0;
  };
  // A run that was turned away, as it might be a clone.
  struct Contender {
    uint64_t run_id;
    std::string boot_id;
    UnixMs since;
  };
  struct Host {
    std::list<Stream> streams;
    std::vector<Contender> contenders;
  };
  using Hosts = std::map<std::string, Host>;

  std::mutex mutex_;
  Hosts hosts_;
};

// One stream's place in a roster, until it is destroyed.
class Roster::Seat {
 public:
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat();

  // Fills in the delivery's twins. Unavailable if its run is new while another
  // of the same boot seems live: their readings would mix, so it has to wait
  // until that one proves live or dead.
  absl::Status Observe(Delivery& delivery);

 private:
  friend class Roster;
  Seat(Roster& roster, Hosts::iterator host, std::list<Stream>::iterator stream)
      : roster_(roster), host_(host), stream_(stream) {}

  absl::Status BeginRun(const Delivery& delivery);

  Roster& roster_;
  const Hosts::iterator host_;
  const std::list<Stream>::iterator stream_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INGEST_ROSTER_H_
