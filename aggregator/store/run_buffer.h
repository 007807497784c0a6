#ifndef RDMASCOPE_AGGREGATOR_STORE_RUN_BUFFER_H_
#define RDMASCOPE_AGGREGATOR_STORE_RUN_BUFFER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "aggregator/store/history.h"

namespace rdmascope {

// Readings of one track in memory, in which both clocks strictly rise. The
// newest are plain rows, so that adding one is a copy; the rest are pages of
// encoded columns.
class RunBuffer {
 public:
  // A row is the two clocks, then the counters in layout order.
  static constexpr int kUnixMs = 0;
  static constexpr int kMonotonicUs = 1;
  static constexpr int kFirstCounter = 2;

  explicit RunBuffer(std::shared_ptr<const Track> track);

  const std::shared_ptr<const Track>& track() const { return track_; }
  uint32_t count() const { return count_; }

  // False, adding nothing, unless the reading is later by both clocks.
  bool TryAppend(UnixMs unix_ms, int64_t monotonic_us,
                 std::span<const uint64_t> values);

  // Adds the chunks of these layout positions that overlap `time`.
  absl::Status Read(TimeRange time, std::span<const int> positions,
                    HostHistory& history) const;

  // Appends all of one column of the rows, as a single encoded column.
  absl::Status EncodeWhole(int column, std::string& out) const;

 private:
  static constexpr uint32_t kPageRows = 32;

  struct Page {
    TimeRange time;
    std::shared_ptr<const std::string> bytes;
    // Column i is bytes[offsets[i], offsets[i + 1]).
    std::vector<uint32_t> offsets;

    absl::string_view Bytes(int column) const;
  };

  uint32_t tail_rows() const { return count_ % kPageRows; }
  TimeRange TailTime() const;
  void EncodeTail(int column, std::string& out) const;
  void TurnPage();

  std::shared_ptr<const Track> track_;
  int width_;
  uint32_t count_ = 0;
  UnixMs last_unix_ms_ = -1;
  int64_t last_monotonic_us_ = -1;
  std::vector<Page> pages_;
  std::vector<uint64_t> tail_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_RUN_BUFFER_H_
