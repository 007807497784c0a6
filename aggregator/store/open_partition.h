#ifndef RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_
#define RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_

#include <memory_resource>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "aggregator/store/history.h"
#include "aggregator/store/host_schema.h"
#include "aggregator/store/process_log.h"
#include "aggregator/store/run_buffer.h"
#include "aggregator/store/selector.h"

namespace rdmascope {

// One host's share of an open partition.
class HostBuffer {
 public:
  // `pages` must outlive this, and all that is read from it.
  explicit HostBuffer(std::pmr::monotonic_buffer_resource& pages)
      : arena_{pages} {}

  // `batch` must have passed schema.Check().
  void Add(const HostSchema& schema, const v1::Batch& batch);

  // Adds all counters and processes of a host, as read from sealed partitions.
  absl::Status Absorb(const HostHistory& history);

  void Read(Selector& selector, HostHistory& history) const;

  // What its memory grows with.
  struct Variety {
    // A series counts again in each of its runs.
    size_t series = 0;
    // Of its distinct hosts, devices, sources, layouts and sets.
    size_t name_bytes = 0;
    size_t page_bytes = 0;
  };
  Variety variety() const { return {series_, name_bytes_, arena_.bytes}; }

  const std::vector<Presence>& presence() const { return presence_; }
  const std::vector<RunBuffer>& runs() const { return runs_; }
  const store::v1::ProcessTable& processes() const {
    return processes_.table();
  }

 private:
  void AddPresence(const Presence& added);
  // Returns the run that took it.
  RunBuffer& AddRow(const std::shared_ptr<const Track>& track,
                    const Reading& reading);
  // A run is the chunks of a layout.
  absl::Status AddRuns(std::vector<std::span<const Chunk>> of_one_track);
  void CountNames(const Inventory& inventory);
  void CountNames(const google::protobuf::Message& part);

  std::vector<Presence> presence_;
  std::vector<RunBuffer> runs_;
  PageArena arena_;
  size_t series_ = 0;
  size_t name_bytes_ = 0;
  absl::flat_hash_set<const void*> counted_;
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

  // Adds what is selected of a host to `history`. Its chunks stay valid for as
  // long as this, whatever is added.
  void Read(const std::string& host_id, Selector& selector,
            HostHistory& history) const;

  HostBuffer::Variety VarietyOf(const std::string& host_id) const;

  // By id. Only for use once nothing more will be added.
  std::vector<std::pair<std::string, const HostBuffer*>> Hosts() const;

 private:
  mutable std::mutex mutex_;
  std::pmr::monotonic_buffer_resource pages_;
  absl::node_hash_map<std::string, HostBuffer> hosts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_
