#ifndef RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_
#define RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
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

  absl::Status Read(Selector& selector, HostHistory& history) const;

  const std::vector<Presence>& presence() const { return presence_; }
  const std::vector<RunBuffer>& runs() const { return runs_; }
  const store::v1::ProcessTable& processes() const {
    return processes_.table();
  }

 private:
  void AddPresence(const HostSchema& schema, const v1::Batch& batch);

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

  // By id. Only for use once nothing more will be added.
  const std::map<std::string, HostBuffer>& hosts() const { return hosts_; }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, HostBuffer> hosts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_OPEN_PARTITION_H_
