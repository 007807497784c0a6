#ifndef RDMASCOPE_AGGREGATOR_STORE_RUN_BUFFER_H_
#define RDMASCOPE_AGGREGATOR_STORE_RUN_BUFFER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "aggregator/store/growing_column.h"
#include "aggregator/store/history.h"
#include "aggregator/store/prefetch.h"

namespace rdmascope {

// One reading of a counter set.
struct Reading {
  UnixMs unix_ms;
  int64_t monotonic_us;
  std::span<const uint64_t> values;  // In layout order.
};

// Readings of one track in memory, in which both clocks strictly rise.
class RunBuffer {
 public:
  RunBuffer(std::shared_ptr<const Track> track, const Reading& first);

  // False, adding nothing, unless the reading is later by both clocks.
  bool TryAppend(const Reading& reading, PageArena& arena);

  // Adds all readings of a run but its first, which must be this one's last.
  // `run` has a chunk for each counter, in order. After an error, this is of no
  // more use.
  absl::Status AppendRest(std::span<const Chunk> run, PageArena& arena);

  const std::shared_ptr<const Track>& track() const { return track_; }

  // These are of the readings so far, and valid for as long as the arena.
  Column unix_ms() const { return unix_ms_.View(count_, last_unix_ms_); }
  Column monotonic_us() const {
    return monotonic_us_.View(count_, last_monotonic_us_);
  }
  Column values(int position) const {
    return columns_[position].View(count_, last_values_[position]);
  }

  void PrefetchValues(int position) const {
    Prefetch(columns_[position]);
    Prefetch(last_values_[position]);
  }

 private:
  std::shared_ptr<const Track> track_;
  uint32_t count_ = 1;
  UnixMs last_unix_ms_;
  int64_t last_monotonic_us_;
  // Apart from the columns, as most counters stand still.
  std::vector<uint64_t> last_values_;
  std::vector<GrowingColumn> columns_;
  GrowingColumn unix_ms_;
  GrowingColumn monotonic_us_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_RUN_BUFFER_H_
