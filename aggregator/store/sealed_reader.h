#ifndef RDMASCOPE_AGGREGATOR_STORE_SEALED_READER_H_
#define RDMASCOPE_AGGREGATOR_STORE_SEALED_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/store/database.h"
#include "aggregator/store/keys.h"
#include "aggregator/store/manifest.h"
#include "aggregator/store/selector.h"

namespace rdmascope {

// The ids of a sealed partition's hosts, in order.
absl::StatusOr<std::vector<std::string>> HostsOf(const Database& database,
                                                 PartitionId partition);

// Reads hosts from one partition. If they are read in the order of their ids,
// each counter is one contiguous scan.
class SealedReader {
 public:
  // What the readers of one scan have in common.
  struct Shared {
    const Database& database;
    Interner& interner;
    ManifestCache& manifests;
    Selector selector;
    Database::Snapshot snapshot = database.TakeSnapshot();
    // That of the host that was read last, and its fingerprint.
    std::shared_ptr<const Manifest> manifest;
    uint64_t fingerprint = 0;
    std::string host_id;
    store::v1::HostIndex index;  // Kept for its memory.
  };

  // `shared` must outlive this.
  SealedReader(Shared& shared, PartitionId partition);

  // Adds what is selected of a host to `history`, which must not outlive the
  // database. It is quickest if the last such history has been emptied.
  absl::Status Read(const std::string& host_id, HostHistory& history);

 private:
  // The values whose keys start alike.
  struct Table {
    std::string key;
    size_t prefix_size = key.size();
    // Shared with a history whose chunks point into its value.
    std::shared_ptr<Database::Cursor> cursor;
    // What is left of a counter's value, and for which call of Read().
    absl::string_view rest;
    uint64_t read = 0;
  };

  // The value is valid until the table's next, or while its cursor is shared.
  absl::StatusOr<std::optional<absl::string_view>> Get(
      Table& table, absl::string_view key_end);
  absl::Status LoadManifest(const std::string& host_id);
  absl::Status ReadProcesses(HostHistory& history);
  absl::Status ReadChunks(absl::string_view runs, HostHistory& history);
  absl::StatusOr<absl::string_view> TakeColumn(uint32_t counter, uint64_t run,
                                               HostHistory& history);

  Shared& shared_;
  const PartitionId partition_;
  Table indexes_;
  Table manifests_;
  Table processes_;
  std::vector<Table> counters_;  // As the selector numbers them.
  std::shared_ptr<Database::Cursor> spare_cursor_;
  uint64_t selector_resets_ = 0;
  uint64_t reads_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_SEALED_READER_H_
