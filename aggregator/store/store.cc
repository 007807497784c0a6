// Opening, writing and reading. Sealing and retention are in maintenance.cc.

#include "aggregator/store/store.h"

#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "aggregator/store/interner.h"
#include "aggregator/store/partition.h"
#include "aggregator/store/sealed_partition.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr char kFormatVersion[] = "1";

// A block in the future would stay in memory until its time came.
constexpr absl::Duration kMaxClockLead = absl::Minutes(10);

constexpr size_t kMaxRefusedHosts = 100;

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

void ReportStored(uint64_t run_id, uint64_t sequence,
                  v1::ReportResponse& outcome) {
  auto& ranges = *outcome.mutable_stored();
  if (ranges.empty() || ranges.rbegin()->last() + 1 != sequence) {
    v1::SequenceRange& range = *ranges.Add();
    range.set_run_id(run_id);
    range.set_first(sequence);
  }
  ranges.rbegin()->set_last(sequence);
}

void ReportRefused(uint64_t run_id, uint64_t sequence, absl::string_view reason,
                   v1::ReportResponse& outcome) {
  v1::Refusal& refusal = *outcome.add_refused();
  refusal.set_run_id(run_id);
  refusal.set_sequence(sequence);
  refusal.set_reason(std::string(reason));
}

}  // namespace

std::string RefusedHost::Warning() const {
  return absl::StrCat("batches of host ", Quoted(name),
                      " were refused: ", reason);
}

Store::Store(StoreOptions options, std::unique_ptr<Database> database)
    : options_(std::move(options)),
      database_(std::move(database)),
      interner_(std::make_unique<Interner>()) {}

Store::~Store() = default;

absl::StatusOr<std::unique_ptr<Store>> Store::Open(StoreOptions options) {
  // A folder of its own, as RocksDB deletes files that look like its leftovers.
  ASSIGN_OR_RETURN(auto database, Database::Open(options.dir + "/history"));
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
  RETURN_IF_ERROR(database_->CheckFormat(kFormatVersion));
  ASSIGN_OR_RETURN(age_cut_, ReadCut(*database_, keys::kAgeCut));
  ASSIGN_OR_RETURN(size_cut_, ReadCut(*database_, keys::kSizeCut));
  RETURN_IF_ERROR(database_->ForEach(
      keys::kHosts, [&](absl::string_view, absl::string_view record) {
        return hosts_.Load(record, *interner_);
      }));
  RETURN_IF_ERROR(database_->ForEach(
      keys::kSealed, [&](absl::string_view key, absl::string_view size) {
        ASSIGN_OR_RETURN(const PartitionId id, ParsePartition(key));
        uint64_t bytes = 0;
        if (!absl::SimpleAtoi(size, &bytes)) {
          return absl::DataLossError("a partition's size is damaged");
        }
        partitions_[id].bytes = bytes;
        return absl::OkStatus();
      }));
  return database_->ForEach(
      keys::kJournal, [&](absl::string_view key, absl::string_view entry) {
        ASSIGN_OR_RETURN(const PartitionId id, ParsePartition(key));
        Partition& partition = partitions_[id];
        if (partition.journal == nullptr) partition.Open(id);
        partition.bytes += entry.size();
        return partition.journal->Replay(
            entry, *interner_,
            [&](const HostSchema& schema, const v1::Batch& batch) {
              partition.memory->Add(schema, batch);
              hosts_.Note(schema, batch);
            });
      });
}

absl::StatusOr<std::shared_ptr<const HostSchema>> Store::Prepare(
    const v1::Schema& schema) const {
  return HostSchema::Make(schema, *interner_);
}

absl::Status Store::CheckTime(UnixMs time, absl::Time now) const {
  if (time > absl::ToUnixMillis(now + kMaxClockLead)) {
    return absl::OutOfRangeError(absl::StrCat(
        "the host's clock is more than ", absl::FormatDuration(kMaxClockLead),
        " ahead of the aggregator's"));
  }
  if (time < std::max(size_cut_, AgeHorizon(now))) {
    return absl::OutOfRangeError(
        "the batch is older than the history that the aggregator keeps");
  }
  return absl::OkStatus();
}

void Store::NoteRefusal(const HostSchema& schema, const absl::Status& why,
                        absl::Time now) {
  const UnixMs time = absl::ToUnixMillis(now);
  RefusedHost host{schema.host_id(),
                   schema.inventory->host->name(),
                   std::string(why.message()),
                   {time, time},
                   schema.inventory->max_gap_ms()};
  const std::lock_guard lock(state_mutex_);
  const auto known = std::ranges::find(refused_, host.id, &RefusedHost::id);
  if (known != refused_.end()) {
    host.time.first = known->time.first;
    refused_.erase(known);
  } else if (refused_.size() == kMaxRefusedHosts) {
    refused_.erase(refused_.begin());
  }
  refused_.push_back(std::move(host));
}

Store::Partition& Store::WritablePartition(UnixMs block, absl::Time now) {
  PartitionId id{block, 0};
  const auto after = partitions_.lower_bound({block + kBlockMs, 0});
  if (after != partitions_.begin()) {
    auto& [newest_id, newest] = *std::prev(after);
    if (newest_id.block == block) {
      if (newest.journal != nullptr) return newest;
      id.generation = newest_id.generation + 1;
    }
  }
  const std::lock_guard lock(state_mutex_);
  Partition& partition = partitions_[id];
  partition.Open(id);
  partition.first_write = now;
  return partition;
}

absl::Status Store::Commit(std::span<Delivery> deliveries, absl::Time now) {
  struct Accepted {
    const std::shared_ptr<const HostSchema>& schema;
    v1::Batch& batch;
    Partition& partition;
  };
  std::vector<Accepted> accepted;
  std::set<std::tuple<uint64_t, uint64_t, absl::string_view>> in_this_commit;

  const std::lock_guard lock(write_mutex_);
  RETURN_IF_ERROR(failure_);
  for (Delivery& delivery : deliveries) {
    const HostSchema& schema = *delivery.schema;
    for (v1::Batch& batch : delivery.batches) {
      const uint64_t sequence = batch.sequence();
      absl::Status fit = absl::OkStatus();
      if (!hosts_.Has(schema, sequence)) {
        fit = schema.Check(batch);
        fit.Update(CheckTime(batch.unix_ms(), now));
        if (fit.ok() &&
            in_this_commit.emplace(schema.run_id, sequence, schema.host_id())
                .second) {
          Partition& partition =
              WritablePartition(BlockStart(batch.unix_ms()), now);
          partition.journal->Add(delivery.schema, batch);
          accepted.push_back({delivery.schema, batch, partition});
        }
      }
      if (fit.ok()) {
        ReportStored(schema.run_id, sequence, delivery.outcome);
      } else {
        NoteRefusal(schema, fit, now);
        ReportRefused(schema.run_id, sequence, fit.message(), delivery.outcome);
      }
    }
  }
  if (accepted.empty()) return absl::OkStatus();

  Database::Changes changes(*database_);
  for (const Accepted& item : accepted) {
    item.partition.bytes += item.partition.journal->FinishEntry(changes);
  }
  RETURN_IF_ERROR(
      Latch(database_->Write(changes, Database::Durability::kSynced)));
  for (const Accepted& item : accepted) {
    item.partition.memory->Add(*item.schema, item.batch);
    item.partition.last_write = now;
    hosts_.Note(*item.schema, item.batch);
    if (observer_) observer_(item.schema, item.batch, now);
  }
  return absl::OkStatus();
}

void Store::SetObserver(Observer observer) {
  const std::lock_guard lock(write_mutex_);
  observer_ = std::move(observer);
}

absl::Status Store::Latch(const absl::Status& status) {
  if (!status.ok() && failure_.ok()) {
    const std::lock_guard lock(state_mutex_);
    failure_ = absl::UnavailableError(
        absl::StrCat("the aggregator cannot store until it is restarted: ",
                     status.message()));
  }
  return failure_;
}

std::vector<v1::SequenceRange> Store::Stored(const std::string& host_id) const {
  return hosts_.Stored(host_id);
}

absl::Status Store::Scan(
    const Selection& selection,
    const std::function<absl::Status(const HostHistory&)>& visit) const {
  std::vector<HostLife> lives = hosts_.Lives(selection.wants_host);
  std::vector<std::pair<TimeRange, std::shared_ptr<const OpenPartition>>> open;
  std::vector<std::pair<TimeRange, std::unique_ptr<SealedReader>>> sealed;
  {
    const std::lock_guard lock(state_mutex_);
    const Database::Snapshot snapshot = database_->TakeSnapshot();
    for (const auto& [id, partition] : partitions_) {
      if (!id.time().Overlaps(selection.time)) continue;
      if (partition.memory != nullptr) {
        open.emplace_back(id.time(), partition.memory);
      } else {
        sealed.emplace_back(id.time(), std::make_unique<SealedReader>(
                                           *database_, snapshot, id));
      }
    }
  }

  Selector selector(selection);
  ManifestReader manifests(*interner_);
  for (HostLife& life : lives) {
    HostHistory history{.life = std::move(life)};
    const std::string& id = history.life.host().id();
    const TimeRange alive = history.life.whole.time;
    for (const auto& [time, reader] : sealed) {
      if (!time.Overlaps(alive)) continue;
      RETURN_IF_ERROR(reader->Read(id, selector, manifests, history));
    }
    for (const auto& [time, partition] : open) {
      if (!time.Overlaps(alive)) continue;
      RETURN_IF_ERROR(partition->Read(id, selector, history));
    }
    RETURN_IF_ERROR(visit(history));
  }
  return absl::OkStatus();
}

StoreStatus Store::Status(absl::Time now) const {
  const std::lock_guard lock(state_mutex_);
  const UnixMs by_age = std::max(age_cut_, AgeHorizon(now));
  const bool cut_by_size = size_cut_ > by_age;
  StoreStatus status{.horizon = std::max(size_cut_, by_age),
                     .failure = failure_,
                     .refused = refused_};
  status.horizon_reason = absl::StrCat(
      "history before ", FormatUnixMs(status.horizon),
      cut_by_size ? " was dropped early, to keep within --retention_size"
                  : " is past --retention, or was when it was dropped");
  for (const auto& [id, partition] : partitions_) {
    if (!status.oldest) status.oldest = id.block;
    status.bytes += partition.bytes;
    ++(partition.memory ? status.open_partitions : status.sealed_partitions);
  }
  if (cut_by_size) status.warnings.push_back(status.horizon_reason);
  const auto present =
      partitions_.lower_bound({BlockStart(absl::ToUnixMillis(now)), 0});
  if (options_.max_bytes != 0 && present != partitions_.end() &&
      present->second.bytes > options_.max_bytes) {
    status.warnings.emplace_back(
        "the current hour alone takes more than --retention_size");
  }
  if (!failure_.ok()) status.warnings.emplace_back(failure_.message());
  for (const RefusedHost& host : refused_) {
    if (absl::ToUnixMillis(now) - host.time.last <= host.max_gap_ms) {
      status.warnings.push_back(host.Warning());
    }
  }
  return status;
}

}  // namespace rdmascope
