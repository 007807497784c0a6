// The journal holds the batches of open partitions, so that a
// restart can rebuild them. A partition's journal is deleted when it is sealed.

#ifndef RDMASCOPE_AGGREGATOR_STORE_JOURNAL_H_
#define RDMASCOPE_AGGREGATOR_STORE_JOURNAL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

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

  // Adds a batch to the next entry, and leaves it as it was.
  void Add(const std::shared_ptr<const HostSchema>& schema, v1::Batch& batch);

  // What a host has added.
  struct Share {
    size_t batches = 0;
    // A value that stands still takes no room, but counts as a byte.
    size_t bytes = 0;
  };
  const Share& ShareOf(const std::string& host_id) {
    return hosts_[host_id].share;
  }

  // Moves the next entry, if it has anything, to `changes`. Returns its size.
  size_t FinishEntry(Database::Changes& changes);

  // Takes the stored entries in order, and calls `apply` for their batches.
  absl::Status Replay(
      absl::string_view key, absl::string_view entry, Interner& interner,
      const std::function<absl::Status(const HostSchema&, const v1::Batch&)>&
          apply);

 private:
  struct Host {
    void Adopt(std::shared_ptr<const HostSchema> next);
    // The last values of one of the schema's sets.
    std::span<uint64_t> LastOf(uint32_t set);

    void PutChanges(const v1::Batch& batch, std::string& changes);
    // Gives `batch` its values. False if it or `changes` is damaged.
    bool TakeChanges(absl::string_view changes, v1::Batch& batch);

    Share share;
    // That of its last record.
    std::shared_ptr<const HostSchema> schema;
    // For each set, its place in `last`, or kUnread.
    std::vector<uint32_t> starts;
    std::vector<uint64_t> last;
  };

  PartitionId partition_;
  uint64_t entries_ = 0;
  store::v1::JournalEntry next_;
  absl::flat_hash_map<std::string, Host> hosts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_JOURNAL_H_
