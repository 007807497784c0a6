// Opening and status. Writing is in commit.cc, reading in history_reader.cc,
// sealing and retention are in maintenance.cc, and merging is in merge.cc.

#include "aggregator/store/store.h"

#include <filesystem>
#include <limits>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "aggregator/store/data_folder.h"
#include "aggregator/store/host_registry.h"
#include "aggregator/store/interner.h"
#include "aggregator/store/manifest.h"
#include "aggregator/store/partition.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

absl::StatusOr<UnixMs> ReadCut(const Database& database, const char* key) {
  ASSIGN_OR_RETURN(const std::optional<std::string> text, database.Get(key));
  UnixMs time = 0;
  if (!text || absl::SimpleAtoi(*text, &time)) return time;
  return absl::DataLossError(absl::StrCat(key, " is damaged"));
}

absl::StatusOr<PartitionId> ParsePartition(absl::string_view key) {
  const std::optional<PartitionId> id = keys::PartitionOf(key);
  if (!id) return absl::DataLossError("a partition's key is damaged");
  return *id;
}

}  // namespace

std::string RefusedHost::Warning() const {
  return absl::StrCat("batches of host ", Quoted(name),
                      " were refused: ", reason);
}

Store::Store(StoreOptions options, std::unique_ptr<Database> database)
    : options_(std::move(options)),
      database_(std::move(database)),
      interner_(std::make_unique<Interner>()),
      hosts_(std::make_unique<HostRegistry>(*database_, *interner_)),
      manifests_(std::make_unique<ManifestCache>()) {}

Store::~Store() = default;

absl::StatusOr<std::unique_ptr<Store>> Store::Open(StoreOptions options) {
  RETURN_IF_ERROR(PrepareDataFolder(options.dir));
  const std::filesystem::path dir = options.dir;
  // A folder of its own, as RocksDB deletes files that look like its leftovers.
  ASSIGN_OR_RETURN(auto database,
                   Database::Open(dir / kHistoryFolder, options.env));
  // An interrupted backup's would keep dropped history on the disk.
  std::error_code ignored;
  std::filesystem::remove_all(dir / kStagingFolder, ignored);
  std::unique_ptr<Store> store(
      new Store(std::move(options), std::move(database)));
  if (const absl::Status status = store->Recover(); !status.ok()) {
    return absl::Status(status.code(),
                        absl::StrCat("cannot open ", store->options_.dir, ": ",
                                     status.message()));
  }
  return store;
}

absl::Status Store::Recover() {
  RETURN_IF_ERROR(database_->CheckFormat(kDatabaseVersion));
  ASSIGN_OR_RETURN(age_cut_, ReadCut(*database_, keys::kAgeCut));
  ASSIGN_OR_RETURN(size_cut_, ReadCut(*database_, keys::kSizeCut));
  RETURN_IF_ERROR(database_->ForEach(
      keys::kSealed, [&](absl::string_view key, absl::string_view size) {
        ASSIGN_OR_RETURN(const PartitionId id, ParsePartition(key));
        uint64_t bytes = 0;
        if (!absl::SimpleAtoi(size, &bytes)) {
          return absl::DataLossError("a partition's size is damaged");
        }
        partitions_[id].bytes = bytes;
        partitions_[id].sealed = true;
        return absl::OkStatus();
      }));
  RETURN_IF_ERROR(hosts_->Recover(
      partitions_.empty() ? 0 : partitions_.rbegin()->first.block));
  return database_->ForEach(
      keys::kJournal, [&](absl::string_view key, absl::string_view entry) {
        ASSIGN_OR_RETURN(const PartitionId id, ParsePartition(key));
        Partition& partition = partitions_[id];
        if (partition.journal == nullptr) partition.Open(id);
        partition.bytes += entry.size();
        return partition.journal->Replay(
            key, entry, *interner_,
            [&](const HostSchema& schema, const v1::Batch& batch) {
              RETURN_IF_ERROR(hosts_->Welcome(
                  schema.host_id(), std::numeric_limits<size_t>::max(), 0));
              partition.memory->Add(schema, batch);
              hosts_->Note(schema, batch);
              return absl::OkStatus();
            });
      });
}

std::vector<v1::SequenceRange> Store::Stored(const std::string& host_id) const {
  return hosts_->Stored(host_id);
}

absl::Status Store::Checkpoint(const std::string& dir) const {
  // Chunks bypass the write-ahead log, so a checkpoint across a seal could have
  // its mark without them.
  const std::lock_guard lock(maintenance_mutex_);
  return Database::Checkpoint(
      std::filesystem::path(options_.dir) / kHistoryFolder, dir);
}

StoreStatus Store::Status(absl::Time now) const {
  const std::lock_guard lock(state_mutex_);
  const UnixMs by_age = std::max(age_cut_, AgeHorizon(now));
  const bool cut_by_size = size_cut_ > by_age;
  StoreStatus status{.horizon = std::max(size_cut_, by_age),
                     .failure = Failure(),
                     .refused = refused_};
  status.horizon_reason = absl::StrCat(
      "history before ", FormatUnixMs(status.horizon),
      cut_by_size ? " was dropped early, to keep within --retention_size"
                  : " is past --retention, or was when it was dropped");
  for (const auto& [id, partition] : partitions_) {
    if (!status.oldest) status.oldest = id.block;
    status.bytes += partition.bytes;
    status.open_partitions += partition.memory != nullptr;
    status.sealed_partitions += partition.sealed;
    if (!partition.damage.ok()) {
      status.warnings.push_back(absl::StrCat(
          "the hour from ", FormatUnixMs(id.block), " cannot be read (",
          partition.damage.message(), "); see --verify"));
    }
  }
  if (cut_by_size) status.warnings.push_back(status.horizon_reason);
  const auto present =
      partitions_.lower_bound({BlockStart(absl::ToUnixMillis(now)), 0});
  if (options_.max_bytes != 0 && present != partitions_.end() &&
      present->second.bytes > options_.max_bytes) {
    status.warnings.emplace_back(
        "the current hour alone takes more than --retention_size");
  }
  if (!status.failure.ok()) {
    status.warnings.emplace_back(status.failure.message());
  }
  for (const RefusedHost& host : refused_) {
    if (absl::ToUnixMillis(now) - host.time.last <= host.max_gap_ms) {
      status.warnings.push_back(host.Warning());
    }
  }
  return status;
}

}  // namespace rdmascope
