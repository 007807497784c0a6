// What has come in since the store was opened, for /metrics and remote write.

#ifndef RDMASCOPE_AGGREGATOR_STORE_INGEST_METERS_H_
#define RDMASCOPE_AGGREGATOR_STORE_INGEST_METERS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

namespace rdmascope {

// Thread-safe, and without a lock.
class IngestMeters {
 public:
  using Count = std::atomic<uint64_t>;

  static constexpr std::array<int64_t, 8> kCommitBoundsUs = {
      1'000, 5'000, 25'000, 100'000, 250'000, 1'000'000, 2'500'000, 10'000'000};

  void NoteCommit(int64_t microseconds) {
    ++commits[std::ranges::lower_bound(kCommitBoundsUs, microseconds) -
              kCommitBoundsUs.begin()];
    commit_us += std::max<int64_t>(0, microseconds);
  }

  // For a batch of a backlog, or one older than its host's latest, once a scan
  // would see it.
  void NoteLate(const std::string& host_id) {
    ++late_by_host_[Slot(host_id)];
    ++late_batches;
  }

  // Changes with each late batch of the host's, and of a few other hosts'.
  uint32_t LateMark(const std::string& host_id) const {
    return late_by_host_[Slot(host_id)];
  }

  // Stored, and not before.
  Count batches = 0;
  Count samples = 0;
  Count late_batches = 0;
  Count refused_batches = 0;
  // Each ended its stream, with none of its batches stored.
  Count failed_requests = 0;
  // Open now, and past their first schema.
  Count streams = 0;
  // By the first bound that the duration does not exceed.
  std::array<Count, kCommitBoundsUs.size() + 1> commits = {};
  Count commit_us = 0;

 private:
  static constexpr size_t kSlots = size_t{1} << 15;

  static size_t Slot(const std::string& host_id) {
    return std::hash<std::string>()(host_id) % kSlots;
  }

  std::array<std::atomic<uint32_t>, kSlots> late_by_host_ = {};
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_INGEST_METERS_H_
