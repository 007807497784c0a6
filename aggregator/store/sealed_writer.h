// A sealed partition is immutable: for each host an index, a manifest, a
// process table and one value for each counter, which holds that counter's
// columns.

#ifndef RDMASCOPE_AGGREGATOR_STORE_SEALED_WRITER_H_
#define RDMASCOPE_AGGREGATOR_STORE_SEALED_WRITER_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "aggregator/store/database.h"
#include "aggregator/store/keys.h"
#include "aggregator/store/manifest.h"
#include "aggregator/store/open_partition.h"

namespace rdmascope {

// Writes a partition's data, which nothing reads until it is marked sealed.
class SealedWriter {
 public:
  // The arguments must outlive this.
  SealedWriter(Database& database, ManifestCache& manifests,
               PartitionId partition)
      : database_(database),
        manifests_(manifests),
        partition_(partition),
        changes_(database) {}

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
  ManifestCache& manifests_;
  PartitionId partition_;
  Database::Changes changes_;
  uint32_t ordinal_ = 0;
  uint64_t flushed_before_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_SEALED_WRITER_H_
