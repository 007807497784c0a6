// The store's sealing and retention.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/store/partition.h"
#include "aggregator/store/sealed_partition.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// How long after a block's end its stragglers are waited for.
constexpr absl::Duration kGrace = absl::Minutes(2);

// A partition for late data is sealed once it has been idle, or open, this
// long: a backlog then makes few partitions, and none stays in memory for good.
constexpr absl::Duration kIdle = absl::Minutes(1);
constexpr absl::Duration kLongestOpen = absl::Minutes(10);

// Past this much journal for finished blocks, the idlest are sealed at once.
constexpr uint64_t kMaxLateBytes = uint64_t{256} << 20;

constexpr size_t kWriteBytes = size_t{1} << 20;

}  // namespace

absl::Status Store::Maintain(absl::Time now) {
  const std::lock_guard maintenance(maintenance_mutex_);
  if (const std::lock_guard lock(state_mutex_); !failure_.ok()) return failure_;
  absl::Status status = DropBefore(AgeHorizon(now), /*by_size=*/false);
  for (const PartitionId id : CloseDuePartitions(now)) {
    if (status.ok()) status = Seal(id);
  }
  if (status.ok()) status = KeepWithinSize(now);
  const std::lock_guard lock(write_mutex_);
  return Latch(status);
}

std::vector<PartitionId> Store::CloseDuePartitions(absl::Time now) {
  const std::lock_guard lock(write_mutex_);
  std::vector<std::pair<absl::Time, PartitionId>> finished;
  uint64_t late_bytes = 0;
  for (const auto& [id, partition] : partitions_) {
    if (partition.journal != nullptr &&
        id.time().last < absl::ToUnixMillis(now - kGrace)) {
      finished.emplace_back(partition.last_write, id);
      late_bytes += partition.bytes;
    }
  }
  std::sort(finished.begin(), finished.end());
  std::vector<PartitionId> due;
  for (const auto& [last_write, id] : finished) {
    Partition& partition = partitions_.at(id);
    if (now - last_write >= kIdle ||
        now - partition.first_write >= kLongestOpen ||
        late_bytes > kMaxLateBytes) {
      late_bytes -= partition.bytes;
      partition.journal.reset();
      due.push_back(id);
    }
  }
  return due;
}

// Until the last write, the journal is the truth: after a crash it is replayed,
// and the next seal replaces whatever this one had written.
absl::Status Store::Seal(PartitionId id) {
  std::shared_ptr<const OpenPartition> memory;
  {
    const std::lock_guard lock(state_mutex_);
    memory = partitions_.at(id).memory;
  }
  Database::Changes changes(*database_);
  const uint64_t flushed_before = database_->flushed_bytes();
  uint32_t ordinal = 0;
  for (const auto& [host_id, host] : memory->hosts()) {
    RETURN_IF_ERROR(SealHost(id, host_id, ordinal++, host, changes));
    changes.Put(keys::Host(host_id), hosts_.Save(host_id));
    if (changes.bytes() >= kWriteBytes) {
      RETURN_IF_ERROR(
          database_->Write(changes, Database::Durability::kAfterFlush));
    }
  }
  RETURN_IF_ERROR(database_->Write(changes, Database::Durability::kAfterFlush));
  RETURN_IF_ERROR(database_->Flush());
  const uint64_t bytes = database_->flushed_bytes() - flushed_before;

  const std::string journal_begin = keys::Partition(keys::kJournal, id);
  const std::string journal_end =
      keys::Partition(keys::kJournal, {id.block, id.generation + 1});
  changes.Put(keys::Partition(keys::kSealed, id), absl::StrCat(bytes));
  changes.DeleteRange(journal_begin, journal_end);
  RETURN_IF_ERROR(database_->Write(changes, Database::Durability::kSynced));
  {
    const std::scoped_lock lock(write_mutex_, state_mutex_);
    Partition& partition = partitions_.at(id);
    partition.memory.reset();
    partition.bytes = bytes;
  }
  return database_->Reclaim(journal_begin, journal_end);
}

UnixMs Store::AgeHorizon(absl::Time now) const {
  return BlockStart(
      std::max<UnixMs>(0, absl::ToUnixMillis(now - options_.retention)));
}

absl::Status Store::KeepWithinSize(absl::Time now) {
  if (options_.max_bytes == 0) return absl::OkStatus();
  UnixMs horizon = 0;
  {
    const std::lock_guard lock(state_mutex_);
    uint64_t bytes = 0;
    for (const auto& [id, partition] : partitions_) bytes += partition.bytes;
    // A journal is many times the size of its chunks, so dropping it unsealed
    // would lose history that is about to fit.
    const UnixMs present = BlockStart(absl::ToUnixMillis(now));
    for (const auto& [id, partition] : partitions_) {
      if (bytes <= options_.max_bytes || id.block >= present ||
          partition.memory != nullptr) {
        break;
      }
      bytes -= partition.bytes;
      horizon = id.block + kBlockMs;
    }
  }
  return DropBefore(horizon, /*by_size=*/true);
}

absl::Status Store::DropBefore(UnixMs horizon, bool by_size) {
  const PartitionId first_kept{horizon, 0};
  {
    const std::lock_guard lock(write_mutex_);
    const auto end = partitions_.lower_bound(first_kept);
    if (end == partitions_.begin()) return absl::OkStatus();
    UnixMs& cut = by_size ? size_cut_ : age_cut_;
    {
      // Before the keys go, so that no scan looks for them afterwards.
      const std::lock_guard state(state_mutex_);
      cut = std::max(cut, std::prev(end)->first.block + kBlockMs);
      partitions_.erase(partitions_.begin(), end);
    }
    Database::Changes changes(*database_);
    for (const auto table : {keys::kData, keys::kJournal, keys::kSealed}) {
      changes.DeleteRange(keys::Partition(table, {}),
                          keys::Partition(table, first_kept));
    }
    for (const std::string& id : hosts_.ForgetBefore(horizon)) {
      changes.Delete(keys::Host(id));
    }
    changes.Put(by_size ? keys::kSizeCut : keys::kAgeCut, absl::StrCat(cut));
    RETURN_IF_ERROR(database_->Write(changes, Database::Durability::kSynced));
  }
  for (const auto table : {keys::kData, keys::kJournal}) {
    RETURN_IF_ERROR(database_->Reclaim(keys::Partition(table, {}),
                                       keys::Partition(table, first_kept)));
  }
  return absl::OkStatus();
}

}  // namespace rdmascope
