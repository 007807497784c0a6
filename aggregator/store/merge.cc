// Merging the partitions that late data leaves in a block.

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/store/partition.h"
#include "aggregator/store/sealed_reader.h"
#include "aggregator/store/sealed_writer.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// A block is merged once nothing of it has been sealed for this long, or else
// when it has this many partitions.
constexpr absl::Duration kSettled = absl::Minutes(5);
constexpr size_t kCrowded = 12;

// A partition is left alone if it is this many times the size of all smaller
// ones, and not small itself: one straggler must not rewrite a fleet's hour.
// A settled block then has logarithmically few.
constexpr uint64_t kRatio = 4;
constexpr uint64_t kSmallBytes = uint64_t{1} << 20;

// Bounds the cursors that a merge holds.
constexpr size_t kMaxParts = 16;

using Sized = std::vector<std::pair<uint64_t, PartitionId>>;

std::vector<PartitionId> WorthMerging(Sized partitions) {
  std::ranges::sort(partitions);
  size_t count = 0;
  uint64_t smaller = 0;
  for (size_t i = 0; i < std::min(partitions.size(), kMaxParts); ++i) {
    const uint64_t bytes = partitions[i].first;
    if (i > 0 && bytes <= std::max(kSmallBytes, kRatio * smaller)) {
      count = i + 1;
    }
    smaller += bytes;
  }
  std::vector<PartitionId> parts(count);
  for (size_t i = 0; i < count; ++i) parts[i] = partitions[i].second;
  return parts;
}

// Holds one host in memory at a time. Returns the size of `merged`.
absl::StatusOr<uint64_t> WriteMerged(const std::vector<PartitionId>& parts,
                                     PartitionId merged, Database& database,
                                     Interner& interner,
                                     ManifestCache& manifests) {
  const Selection everything = Everything();
  SealedReader::Shared shared{database, interner, manifests,
                              Selector(everything)};
  std::vector<std::unique_ptr<SealedReader>> readers;
  std::map<std::string, std::vector<SealedReader*>> hosts;
  for (const PartitionId part : parts) {
    readers.push_back(std::make_unique<SealedReader>(shared, part));
    ASSIGN_OR_RETURN(const auto ids, HostsOf(database, part));
    for (const std::string& id : ids) hosts[id].push_back(readers.back().get());
  }

  SealedWriter writer(database, manifests, merged);
  RETURN_IF_ERROR(writer.Begin());
  for (const auto& [id, sources] : hosts) {
    HostHistory history;
    for (SealedReader* reader : sources) {
      RETURN_IF_ERROR(reader->Read(id, history));
    }
    std::pmr::monotonic_buffer_resource pages;
    HostBuffer host(pages);
    RETURN_IF_ERROR(host.Absorb(history));
    RETURN_IF_ERROR(writer.Add(id, host));
  }
  return writer.Finish();
}

}  // namespace

// Of the latest block that has any, as questions are mostly about the present.
std::vector<PartitionId> Store::DueToMerge(absl::Time now) const {
  const std::lock_guard lock(state_mutex_);
  for (auto it = partitions_.rbegin(); it != partitions_.rend();) {
    const UnixMs block = it->first.block;
    Sized sealed;
    bool settled = true;
    for (; it != partitions_.rend() && it->first.block == block; ++it) {
      const Partition& partition = it->second;
      settled &= partition.sealed && now - partition.seal_time >= kSettled;
      if (partition.sealed && partition.damage.ok()) {
        sealed.emplace_back(partition.bytes, it->first);
      }
    }
    if (!settled && sealed.size() < kCrowded) continue;
    std::vector<PartitionId> parts = WorthMerging(std::move(sealed));
    if (!parts.empty()) return parts;
  }
  return {};
}

// Until the last write, the parts are the truth.
absl::Status Store::Merge(const std::vector<PartitionId>& parts) {
  if (parts.empty()) return absl::OkStatus();
  PartitionId merged;
  {
    const std::scoped_lock lock(write_mutex_, state_mutex_);
    merged = NextGeneration(parts.front().block);
    partitions_.try_emplace(merged);
  }
  const absl::StatusOr<uint64_t> bytes =
      WriteMerged(parts, merged, *database_, *interner_, *manifests_);

  Database::Changes changes(*database_);
  {
    const std::scoped_lock lock(write_mutex_, state_mutex_);
    if (!bytes.ok()) {
      partitions_.erase(merged);
      if (!absl::IsDataLoss(bytes.status())) return bytes.status();
      // Damage to the past is no reason to stop storing the present.
      for (const PartitionId part : parts) {
        partitions_.at(part).damage = bytes.status();
      }
      return absl::OkStatus();
    }
    // Before the keys go, so that no scan looks for them afterwards.
    Partition& partition = partitions_.at(merged);
    partition.sealed = true;
    partition.bytes = *bytes;
    for (const PartitionId part : parts) {
      partition.seal_time =
          std::max(partition.seal_time, partitions_.at(part).seal_time);
      partitions_.erase(part);
      changes.Delete(keys::Partition(keys::kSealed, part));
      changes.DeleteRange(keys::Partition(keys::kData, part),
                          keys::Partition(keys::kData, part.next()));
    }
  }
  changes.Put(keys::Partition(keys::kSealed, merged), absl::StrCat(*bytes));
  RETURN_IF_ERROR(database_->Write(changes, Database::Durability::kSynced));
  const auto [first, last] = std::ranges::minmax(parts);
  return database_->Reclaim(keys::Partition(keys::kData, first),
                            keys::Partition(keys::kData, last.next()));
}

}  // namespace rdmascope
