#ifndef RDMASCOPE_AGENT_UPLINK_OUTBOX_H_
#define RDMASCOPE_AGENT_UPLINK_OUTBOX_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "agent/uplink/parcel.h"

namespace rdmascope {

// The batches that one aggregator has not acknowledged, and the order in which
// to send them. It does no I/O and is not thread-safe.
//
// All batches in flight have the same schema. If the aggregator ends the stream
// over a schema, it is therefore known which.
class Outbox {
 public:
  // Sizes are of memory, which is more than a batch takes on the wire.
  explicit Outbox(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Returns how many old batches were dropped to make room.
  size_t Push(std::shared_ptr<const Parcel> parcel);

  // Begins a stream, and returns its first request. The newest batch and those
  // pushed later are live; all others become the backlog. Must not be empty.
  v1::ReportRequest StartStream();

  // The next request of the stream, if one is due: live batches before the
  // backlog, and each oldest first. None is until the first has been answered.
  std::optional<v1::ReportRequest> NextRequest();

  // Forgets the batches that `response` stores or refuses.
  void Settle(const v1::ReportResponse& response);

  // Forgets the batches of the schema sent last. Returns how many.
  size_t DropLastSchema();

  bool awaits_response() const {
    return !answered_ || !in_flight_.batches.empty();
  }
  size_t size() const {
    return live_.batches.size() + backlog_.batches.size() +
           in_flight_.batches.size();
  }
  size_t bytes() const {
    return live_.bytes + backlog_.bytes + in_flight_.bytes;
  }

 private:
  // Orders batches by age.
  struct Key {
    size_t run;  // Index in run_ids_.
    uint64_t sequence;
    auto operator<=>(const Key&) const = default;
  };
  struct Entry {
    std::shared_ptr<const Parcel> parcel;
    size_t bytes;
  };
  struct Queue {
    using Iterator = std::map<Key, Entry>::iterator;
    Iterator Erase(Iterator batch);
    void MoveTo(Queue& other, Iterator batch);

    std::map<Key, Entry> batches;
    size_t bytes = 0;
  };

  size_t RunIndex(uint64_t run_id) const;
  void Forget(uint64_t run_id, uint64_t first, uint64_t last);
  void DropOldest();

  const size_t max_bytes_;
  std::vector<uint64_t> run_ids_;
  Queue live_;
  Queue backlog_;
  Queue in_flight_;
  std::shared_ptr<const v1::Schema> last_pushed_schema_;
  std::shared_ptr<const v1::Schema> last_sent_schema_;
  bool answered_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_OUTBOX_H_
