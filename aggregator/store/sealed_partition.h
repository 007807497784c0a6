// A sealed partition is immutable: for each host an index, a process table and
// one value for each counter, which holds that counter's columns.

#ifndef RDMASCOPE_AGGREGATOR_STORE_SEALED_PARTITION_H_
#define RDMASCOPE_AGGREGATOR_STORE_SEALED_PARTITION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "aggregator/store/database.h"
#include "aggregator/store/keys.h"
#include "aggregator/store/manifest.h"
#include "aggregator/store/open_partition.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

// Writes a partition's data, which nothing reads until it is marked sealed.
class SealedWriter {
 public:
  SealedWriter(Database& database, PartitionId partition)
      : database_(database), partition_(partition), changes_(database) {}

  // Call it first. It deletes what an interrupted writer left.
  absl::Status Begin();

  // In the order of their ids.
  absl::Status Add(const std::string& host_id, const HostBuffer& host);

  // For other changes that must be on disk with the data.
  Database::Changes& changes() { return changes_; }

  // Returns the partition's size, once all of it is on disk.
  absl::StatusOr<uint64_t> Finish();

 private:
  Database& database_;
  PartitionId partition_;
  Database::Changes changes_;
  uint32_t ordinal_ = 0;
  uint64_t flushed_before_ = 0;
};

// The ids of a sealed partition's hosts, in order.
absl::StatusOr<std::vector<std::string>> HostsOf(const Database& database,
                                                 PartitionId partition);

// All counters and processes of all time.
Selection Everything();

// Reads hosts from one partition. If they are read in the order of their ids,
// each counter is one contiguous scan.
class SealedReader {
 public:
  SealedReader(const Database& database, Database::Snapshot snapshot,
               PartitionId partition)
      : database_(database),
        snapshot_(std::move(snapshot)),
        partition_(partition) {}

  absl::Status Read(const std::string& host_id, Selector& selector,
                    ManifestReader& manifests, HostHistory& history);

 private:
  absl::Status ReadChunks(const store::v1::HostIndex& index,
                          const Manifest& manifest, Selector& selector,
                          HostHistory& history);

  // Looks `key` up with the cursor called `cursor`.
  absl::StatusOr<std::optional<absl::string_view>> Get(
      const std::string& cursor, const std::string& key);

  const Database& database_;
  Database::Snapshot snapshot_;
  PartitionId partition_;
  std::map<std::string, Database::Cursor> cursors_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_SEALED_PARTITION_H_
