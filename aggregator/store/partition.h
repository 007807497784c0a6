// The store's record of one partition. Only its own files include this.

#ifndef RDMASCOPE_AGGREGATOR_STORE_PARTITION_H_
#define RDMASCOPE_AGGREGATOR_STORE_PARTITION_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/time/time.h"
#include "aggregator/store/journal.h"
#include "aggregator/store/open_partition.h"
#include "aggregator/store/store.h"

namespace rdmascope {

// A partition is writable (it has both pointers), then being sealed (no
// journal), then sealed (neither). One that a merge is writing has neither, and
// is not yet sealed.
struct Store::Partition {
  // Shared with the scans that began while it was in memory.
  std::shared_ptr<OpenPartition> memory;
  // On disk: the journal's, or once sealed the chunks'.
  std::atomic<uint64_t> bytes = 0;

  bool sealed = false;
  absl::Time seal_time = absl::InfinitePast();
  // Why a merge could not read it.
  absl::Status damage;

  // These need write_mutex_. A recovered partition's times are long past.
  std::unique_ptr<Journal> journal;
  absl::Time first_write = absl::InfinitePast();
  absl::Time last_write = absl::InfinitePast();

  void Open(PartitionId id) {
    memory = std::make_shared<OpenPartition>();
    journal = std::make_unique<Journal>(id);
  }
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_PARTITION_H_
