// The journal holds the batches of open partitions as they came, so that a
// restart can rebuild them. A partition's journal is deleted when it is sealed.

#ifndef RDMASCOPE_AGGREGATOR_STORE_JOURNAL_H_
#define RDMASCOPE_AGGREGATOR_STORE_JOURNAL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "aggregator/store/database.h"
#include "aggregator/store/host_schema.h"
#include "aggregator/store/keys.h"

namespace rdmascope {

// One partition's journal. Not thread-safe.
class Journal {
 public:
  explicit Journal(PartitionId partition) : partition_(partition) {}

  // Adds a batch to the next entry.
  void Add(const std::shared_ptr<const HostSchema>& schema,
           const v1::Batch& batch);

  // What a host has added.
  struct Share {
    size_t batches = 0;
    size_t bytes = 0;
    // That of its last record.
    std::shared_ptr<const HostSchema> schema;
  };
  const Share& ShareOf(const std::string& host_id) { return shares_[host_id]; }

  // Moves the next entry, if it has anything, to `changes`. Returns its size.
  size_t FinishEntry(Database::Changes& changes);

  // Takes the stored entries in order, and calls `apply` for their batches.
  absl::Status Replay(
      absl::string_view key, absl::string_view entry, Interner& interner,
      const std::function<absl::Status(const HostSchema&, const v1::Batch&)>&
          apply);

 private:
  PartitionId partition_;
  uint64_t entries_ = 0;
  store::v1::JournalEntry next_;
  absl::flat_hash_map<std::string, Share> shares_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_JOURNAL_H_
