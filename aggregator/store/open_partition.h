#ifndef RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_
#define RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "aggregator/store/history.h"
#include "aggregator/store/host_schema.h"
#include "aggregator/store/process_log.h"
#include "aggregator/store/run_buffer.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

// One host's share of an open partition.
class HostBuffer {
 public:
  // `batch` must have passed schema.Check().
  void Add(const HostSchema& schema, const v1::Batch& batch);

  // Adds all counters and processes of a host, as read from sealed partitions.
  absl::Status Absorb(const HostHistory& history, Interner& interner);

  absl::Status Read(Selector& selector, HostHistory& history) const;

  // What its memory grows with, apart from readings.
  struct Variety {
    // A series counts again in each of its runs.
    size_t series = 0;
    // Of its distinct hosts, devices, sources, layouts and sets.
    size_t name_bytes = 0;
  };
  Variety variety() const { return variety_; }

  const std::vector<Presence>& presence() const { return presence_; }
  const std::vector<RunBuffer>& runs() const { return runs_; }
  const store::v1::ProcessTable& processes() const {
    return processes_.table();
  }

 private:
  void AddPresence(const Presence& added);
  void AddRow(const std::shared_ptr<const Track>& track, UnixMs unix_ms,
              int64_t monotonic_us, std::span<const uint64_t> values);
  void CountNames(const Inventory& inventory);
  void CountNames(const google::protobuf::Message& part);

  Variety variety_;
  absl::flat_hash_set<const void*> counted_;
  std::vector<Presence> presence_;
  std::vector<RunBuffer> runs_;
  // Indexes in runs_. A track gets a second run when a backlog fills in behind
  // live readings.
  absl::flat_hash_map<const Track*, absl::InlinedVector<uint32_t, 2>>
      runs_by_track_;
  ProcessLog processes_;
};

// A partition that is still in memory. Thread-safe.
class OpenPartition {
 public:
  void Add(const HostSchema& schema, const v1::Batch& batch);

  // Adds what is selected of a host to `history`, which stays valid whatever
  // happens here afterwards.
  absl::Status Read(const std::string& host_id, Selector& selector,
                    HostHistory& history) const;

  HostBuffer::Variety VarietyOf(const std::string& host_id) const;

  // By id. Only for use once nothing more will be added.
  const std::map<std::string, HostBuffer>& hosts() const { return hosts_; }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, HostBuffer> hosts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_
