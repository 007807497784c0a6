// The store's way in.

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/store/admission.h"
#include "aggregator/store/host_registry.h"
#include "aggregator/store/partition.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// A block in the future would stay in memory until its time came.
constexpr absl::Duration kMaxClockLead = absl::Minutes(10);

constexpr size_t kMaxRefusedHosts = 100;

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

absl::Status OverLimit(size_t limit, absl::string_view unit) {
  return absl::ResourceExhaustedError(absl::StrCat(
      "the host is over the limit of ", limit, " ", unit, " in an hour"));
}

void Shift(int64_t ms, v1::Batch& batch) {
  batch.set_unix_ms(batch.unix_ms() + ms);
  for (v1::ProcessUsage& usage : *batch.mutable_processes()) {
    // A start time stays, as it is part of the process's identity.
    if (!usage.ah_detail().has_read_time()) continue;
    auto& read = *usage.mutable_ah_detail()->mutable_read_time();
    read.set_seconds(std::clamp<int64_t>(read.seconds(), 0, kMaxUnixMs) +
                     ms / 1000);
  }
}

}  // namespace

const v1::Batch* Delivery::Fresh() const {
  if (backlog || batches.empty()) return nullptr;
  const v1::Batch& last = *batches.rbegin();
  const UnixMs sent = sent_ms != 0 ? sent_ms : arrival_ms;
  const int64_t gap_ms = schema->inventory->max_gap_ms();
  return sent - gap_ms <= last.unix_ms() && last.unix_ms() <= sent + gap_ms
             ? &last
             : nullptr;
}

// One commit. It needs write_mutex_ throughout.
class Store::Intake {
 public:
  Intake(Store& store, absl::Time now)
      : store_(store),
        limits_(store.options_.limits),
        now_(now),
        now_ms_(absl::ToUnixMillis(now)),
        kept_{std::max({store.size_cut_, store.AgeHorizon(now), UnixMs{1}}),
              absl::ToUnixMillis(now + kMaxClockLead)},
        changes_(*store.database_) {}

  // `delivery` must outlive this.
  void Add(Delivery& delivery) {
    const std::string& host_id = delivery.schema->host_id();
    delivery.status = store_.hosts_->Welcome(host_id, limits_.hosts, now_ms_);
    if (!delivery.status.ok()) {
      return NoteRefusal(*delivery.schema, delivery.status.message());
    }
    const bool shares_name = store_.hosts_->SharesItsName(host_id);
    store_.hosts_->Edit(host_id, [&](HostNotes& notes,
                                     const StoredBatches& stored) {
      AddBatches(delivery, stored.Of(delivery.schema->run_id), notes);
      for (const v1::Loss& loss : delivery.losses) {
        notes.AddLoss(delivery, loss, stored.Of(loss.batches().run_id()),
                      now_ms_);
      }
      if (shares_name) notes.FlagSharedName(now_ms_);
      for (std::string& warning :
           notes.Warnings(now_ms_ - delivery.schema->inventory->max_gap_ms())) {
        delivery.outcome.add_warnings(std::move(warning));
      }
      if (notes.TakeChange()) {
        changes_.Put(keys::Notes(host_id), notes.stored().SerializeAsString());
        has_notes_ = true;
      }
    });
    if (const auto& refused = delivery.outcome.refused(); !refused.empty()) {
      NoteRefusal(*delivery.schema, refused.rbegin()->reason());
      store_.meters_.refused_batches += refused.size();
    }
  }

  absl::Status Finish() {
    if (accepted_.empty() && !has_notes_) return absl::OkStatus();
    for (const Accepted& item : accepted_) {
      item.partition.bytes += item.partition.journal->FinishEntry(changes_);
    }
    RETURN_IF_ERROR(
        store_.database_->Write(changes_, Database::Durability::kSynced));
    uint64_t samples = 0;
    for (const Accepted& item : accepted_) {
      const auto& schema = item.delivery.schema;
      item.partition.memory->Add(*schema, item.batch);
      item.partition.last_write = now_;
      const bool latest = store_.hosts_->Note(*schema, item.batch);
      samples += item.batch.values_size();
      if (item.delivery.backlog || !latest) {
        store_.meters_.NoteLate(schema->host_id());
      }
      // A backlog from the future is of a dead boot with a wrong clock.
      const bool news =
          !item.delivery.backlog ||
          (latest && item.batch.unix_ms() <= now_ms_ + WallClock::kToleranceMs);
      if (store_.observer_ && news) {
        store_.observer_(schema, item.batch, now_);
      }
    }
    store_.meters_.batches += accepted_.size();
    store_.meters_.samples += samples;
    return absl::OkStatus();
  }

 private:
  struct Accepted {
    const Delivery& delivery;
    v1::Batch& batch;
    Partition& partition;
  };

  void AddBatches(Delivery& delivery, const SequenceSet& stored,
                  HostNotes& notes) {
    const HostSchema& schema = *delivery.schema;
    // Nothing is learned from a batch that breaks the rules.
    auto& batches = delivery.batches;
    int sound = 0;
    for (int i = 0; i < batches.size(); ++i) {
      if (const absl::Status fit = schema.Check(batches[i]); fit.ok()) {
        batches.SwapElements(sound++, i);
      } else {
        ReportRefused(schema.run_id, batches[i].sequence(), fit.message(),
                      delivery.outcome);
      }
    }
    batches.DeleteSubrange(sound, batches.size() - sound);
    notes.Study(delivery, now_ms_);

    for (v1::Batch& batch : batches) {
      const uint64_t sequence = batch.sequence();
      const Name name(schema.run_id, sequence, schema.host_id());
      absl::Status fit;
      if (!stored.Contains(sequence) && !names_.contains(name)) {
        fit = Accept(delivery, batch, notes);
        if (fit.ok()) names_.insert(name);
      }
      if (fit.ok()) {
        ReportStored(schema.run_id, sequence, delivery.outcome);
      } else {
        ReportRefused(schema.run_id, sequence, fit.message(), delivery.outcome);
      }
    }
  }

  absl::Status Accept(const Delivery& delivery, v1::Batch& batch,
                      HostNotes& notes) {
    const HostSchema& schema = *delivery.schema;
    const UnixMs time = notes.Place(delivery, batch, kept_);
    if (time > kept_.last) {
      return absl::OutOfRangeError(absl::StrCat(
          "the host's clock is more than ", absl::FormatDuration(kMaxClockLead),
          " ahead of the aggregator's"));
    }
    if (time < kept_.first) {
      return absl::OutOfRangeError(
          "the batch is older than the history that the aggregator keeps");
    }
    Partition& partition = store_.WritablePartition(BlockStart(time), now_);
    const HostBuffer::Variety variety =
        partition.memory->VarietyOf(schema.host_id());
    if (absl::Status over =
            CheckShare(partition.journal->ShareOf(schema.host_id()), variety);
        !over.ok()) {
      notes.FlagExcess(absl::StrCat(over.message(), ", so batches are refused"),
                       time, now_ms_);
      return over;
    }
    if (!schema.excess.empty()) {
      DropLeftOut(schema, batch);
      notes.FlagExcess(absl::StrCat("the host is over the limit of ",
                                    schema.excess, ", so some are left out"),
                       time, now_ms_);
    }
    if (variety.series >= limits_.hour_series) {
      KeepOnlyHardware(schema, batch);
      notes.FlagExcess(
          absl::StrCat(OverLimit(limits_.hour_series, "series").message(),
                       ", so only its ports' and devices' are kept"),
          time, now_ms_);
    }
    if (time != batch.unix_ms()) Shift(time - batch.unix_ms(), batch);
    partition.journal->Add(delivery.schema, batch);
    accepted_.push_back({delivery, batch, partition});
    return absl::OkStatus();
  }

  absl::Status CheckShare(const Journal::Share& share,
                          HostBuffer::Variety variety) const {
    if (share.batches >= limits_.hour_batches) {
      return OverLimit(limits_.hour_batches, "batches");
    }
    if (share.bytes >= limits_.hour_bytes) {
      return OverLimit(limits_.hour_bytes, "bytes of batches and schemas");
    }
    if (variety.page_bytes >= limits_.hour_bytes) {
      return OverLimit(limits_.hour_bytes, "bytes of memory");
    }
    if (variety.name_bytes >= limits_.hour_name_bytes) {
      return OverLimit(limits_.hour_name_bytes, "bytes of distinct names");
    }
    if (variety.series >= 2 * limits_.hour_series) {
      return OverLimit(2 * limits_.hour_series, "series");
    }
    return absl::OkStatus();
  }

  void NoteRefusal(const HostSchema& schema, absl::string_view reason) {
    RefusedHost host{schema.host_id(),
                     schema.inventory->host->name(),
                     std::string(reason),
                     {now_ms_, now_ms_},
                     schema.inventory->max_gap_ms()};
    const std::lock_guard lock(store_.state_mutex_);
    std::vector<RefusedHost>& refused = store_.refused_;
    const auto known = std::ranges::find(refused, host.id, &RefusedHost::id);
    if (known != refused.end()) {
      host.time.first = known->time.first;
      refused.erase(known);
    } else if (refused.size() == kMaxRefusedHosts) {
      refused.erase(refused.begin());
    }
    refused.push_back(std::move(host));
  }

  // A batch's run, sequence and host id.
  using Name = std::tuple<uint64_t, uint64_t, absl::string_view>;

  Store& store_;
  const StoreLimits& limits_;
  const absl::Time now_;
  const UnixMs now_ms_;
  const TimeRange kept_;
  Database::Changes changes_;
  bool has_notes_ = false;
  std::vector<Accepted> accepted_;
  std::set<Name> names_;
};

absl::StatusOr<std::shared_ptr<const HostSchema>> Store::Prepare(
    const v1::Schema& schema) const {
  RETURN_IF_ERROR(CheckLimits(schema, options_.limits));
  v1::Schema apart;
  if (hosts_->IsApart(schema.host().id(), schema.run_id())) {
    // No rate is ever taken between two boots.
    apart = schema;
    apart.mutable_host()->set_boot_id(
        absl::StrCat("clone-", absl::Hex(schema.run_id())));
  }
  ASSIGN_OR_RETURN(
      std::shared_ptr<HostSchema> made,
      HostSchema::Make(apart.has_host() ? apart : schema, *interner_));
  ChooseSets(options_.limits, *made);
  return made;
}

absl::Status Store::Commit(std::span<Delivery> deliveries, absl::Time now) {
  const std::lock_guard lock(write_mutex_);
  CheckRoom();
  RETURN_IF_ERROR(Failure());
  Intake intake(*this, now);
  for (Delivery& delivery : deliveries) intake.Add(delivery);
  return Latch(intake.Finish());
}

void Store::SetObserver(Observer observer) {
  const std::lock_guard lock(write_mutex_);
  observer_ = std::move(observer);
}

PartitionId Store::NextGeneration(UnixMs block) const {
  const auto after = partitions_.lower_bound({block + kBlockMs, 0});
  if (after == partitions_.begin()) return {block, 0};
  const PartitionId newest = std::prev(after)->first;
  return newest.block == block ? newest.next() : PartitionId{block, 0};
}

Store::Partition& Store::WritablePartition(UnixMs block, absl::Time now) {
  for (auto it = partitions_.lower_bound({block, 0});
       it != partitions_.end() && it->first.block == block; ++it) {
    if (it->second.journal != nullptr) return it->second;
  }
  const PartitionId id = NextGeneration(block);
  const std::lock_guard lock(state_mutex_);
  Partition& partition = partitions_[id];
  partition.Open(id);
  ++partitions_opened_;
  partition.first_write = now;
  return partition;
}

absl::Status Store::Latch(const absl::Status& status) {
  if (!status.ok() && failure_.ok()) {
    const std::lock_guard lock(state_mutex_);
    failure_ = absl::UnavailableError(
        absl::StrCat("the aggregator cannot store until it is restarted: ",
                     status.message()));
  }
  return Failure();
}

void Store::CheckRoom() {
  const uint64_t least = options_.min_free_bytes;
  if (least == 0) return;
  // If the disk cannot tell, a write will.
  const absl::StatusOr<uint64_t> free = database_->FreeBytes();
  // The margin keeps it from stopping and starting with every commit.
  const bool full =
      free.ok() && *free < (full_.ok() ? least : least + least / 8);
  if (full == !full_.ok()) return;
  const std::lock_guard lock(state_mutex_);
  full_ = !full ? absl::OkStatus()
                : absl::UnavailableError(absl::StrCat(
                      "the aggregator cannot store: its disk has less than "
                      "--min_free_space (",
                      least, " bytes) free. It resumes when there is room"));
}

}  // namespace rdmascope
