// The store's sealing and retention.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/store/host_registry.h"
#include "aggregator/store/partition.h"
#include "aggregator/store/sealed_writer.h"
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

// Sealing has a cost for each host, so a larger fleet's late data waits until
// there is more of it.
uint64_t LateLimit(const StoreLimits& limits, const IngestMeters& meters) {
  constexpr uint64_t kBytesAStream = uint64_t{24} << 10;
  constexpr uint64_t kLeastBytes = uint64_t{16} << 20;
  const uint64_t streams = meters.streams;
  return std::min(limits.late_bytes,
                  std::max(kLeastBytes, kBytesAStream * streams));
}

bool IsLate(PartitionId id, absl::Time now) {
  return id.time().last < absl::ToUnixMillis(now - kGrace);
}

}  // namespace

absl::Status Store::Maintain(absl::Time now) {
  const std::lock_guard maintenance(maintenance_mutex_);
  if (const std::lock_guard lock(state_mutex_); !failure_.ok()) return failure_;
  // Sealing makes room in the end, but takes some first.
  const auto free = database_->FreeBytes();
  const bool may_seal = !free.ok() || *free >= options_.min_free_bytes / 2;
  const bool may_merge = !free.ok() || *free >= options_.min_free_bytes * 2;

  absl::Status status = DropBefore(AgeHorizon(now), /*by_size=*/false);
  if (may_seal) {
    for (const PartitionId id : CloseDuePartitions(now)) {
      if (status.ok()) status = Seal(id, now);
    }
    if (status.ok()) status = ReclaimJournal();
  }
  if (status.ok()) status = KeepWithinSize(now);
  if (status.ok() && may_merge) status = Merge(DueToMerge(now));
  if (status.ok()) hosts_->Shelve(absl::ToUnixMillis(now));
  manifests_->Sweep(absl::ToUnixMillis(now));
  const std::lock_guard lock(write_mutex_);
  CheckRoom();
  return Latch(status);
}

uint64_t Store::LateBytes(absl::Time now) const {
  uint64_t bytes = 0;
  for (const auto& [id, partition] : partitions_) {
    if (partition.memory != nullptr && IsLate(id, now))
      bytes += partition.bytes;
  }
  return bytes;
}

bool Store::HasRoomForBacklog(absl::Time now) const {
  const std::lock_guard lock(state_mutex_);
  return LateBytes(now) < 2 * LateLimit(options_.limits, meters_);
}

std::vector<PartitionId> Store::CloseDuePartitions(absl::Time now) {
  const std::lock_guard lock(write_mutex_);
  std::vector<std::pair<uint64_t, PartitionId>> late;
  std::vector<PartitionId> due;
  for (auto& [id, partition] : partitions_) {
    if (partition.journal == nullptr) continue;
    if (IsLate(id, now)) {
      late.emplace_back(partition.bytes, id);
    } else if (partition.bytes > options_.limits.open_bytes) {
      partition.journal.reset();
      due.push_back(id);
    }
  }
  // The largest go first, as that makes the fewest partitions.
  std::sort(late.rbegin(), late.rend());
  uint64_t late_bytes = LateBytes(now);
  for (const auto& [bytes, id] : late) {
    Partition& partition = partitions_.at(id);
    if (now - partition.last_write >= kIdle ||
        now - partition.first_write >= kLongestOpen ||
        late_bytes > LateLimit(options_.limits, meters_)) {
      late_bytes -= bytes;
      partition.journal.reset();
      due.push_back(id);
    }
  }
  return due;
}

// Until the last write, the journal is the truth: after a crash it is replayed,
// and the next seal replaces whatever this one had written.
absl::Status Store::Seal(PartitionId id, absl::Time now) {
  std::shared_ptr<const OpenPartition> memory;
  {
    const std::lock_guard lock(state_mutex_);
    memory = partitions_.at(id).memory;
  }
  SealedWriter writer(*database_, *manifests_, id);
  RETURN_IF_ERROR(writer.Begin());
  for (const auto& [host_id, host] : memory->Hosts()) {
    hosts_->Save(host_id, writer.changes());
    RETURN_IF_ERROR(writer.Add(host_id, *host));
  }
  ASSIGN_OR_RETURN(const uint64_t bytes, writer.Finish());

  Database::Changes changes(*database_);
  changes.Put(keys::Partition(keys::kSealed, id), absl::StrCat(bytes));
  changes.DeleteRange(keys::Partition(keys::kJournal, id),
                      keys::Partition(keys::kJournal, id.next()));
  RETURN_IF_ERROR(database_->Write(changes, Database::Durability::kSynced));
  const std::scoped_lock lock(write_mutex_, state_mutex_);
  Partition& partition = partitions_.at(id);
  partition.memory.reset();
  partition.sealed = true;
  partition.seal_time = now;
  dead_journal_bytes_ += partition.bytes.exchange(bytes);
  return absl::OkStatus();
}

// Reclaiming may rewrite the journals that are still open, so it waits until it
// frees as much as that.
absl::Status Store::ReclaimJournal() {
  uint64_t open_bytes = 0;
  PartitionId end;
  {
    const std::lock_guard lock(state_mutex_);
    for (const auto& [id, partition] : partitions_) {
      if (partition.memory != nullptr) open_bytes += partition.bytes;
      if (partition.sealed) end = id.next();
    }
  }
  if (dead_journal_bytes_ <= open_bytes) return absl::OkStatus();
  dead_journal_bytes_ = 0;
  return database_->Reclaim(keys::Partition(keys::kJournal, {}),
                            keys::Partition(keys::kJournal, end));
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
    hosts_->ForgetBefore(horizon, changes);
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
