#include "aggregator/store/journal.h"

#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/store/coding.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

absl::Status Damaged(absl::string_view why) {
  return absl::DataLossError(absl::StrCat("the journal is damaged: ", why));
}

constexpr uint32_t kUnread = std::numeric_limits<uint32_t>::max();

void Charge(const store::v1::JournalRecord& record, const v1::Batch& batch,
            Journal::Share& share) {
  ++share.batches;
  share.bytes += record.schema().size() + record.batch().size() +
                 record.changes().size() + batch.values_size();
}

}  // namespace

void Journal::Host::Adopt(std::shared_ptr<const HostSchema> next) {
  schema = std::move(next);
  starts.assign(schema->tracks.size(), kUnread);
  last.clear();
}

std::span<uint64_t> Journal::Host::LastOf(uint32_t set) {
  const size_t count = schema->tracks[set]->layout->names_size();
  if (starts[set] == kUnread) {
    starts[set] = last.size();
    last.resize(last.size() + count);
  }
  return std::span(last).subspan(starts[set], count);
}

void Journal::Host::PutChanges(const v1::Batch& batch, std::string& changes) {
  const uint64_t* value = batch.values().data();
  const uint64_t* unchanged = value;
  changes.reserve(batch.values_size());
  for (const uint32_t set : batch.sets()) {
    for (uint64_t& former : LastOf(set)) {
      if (*value != former) {
        PutVarint(value - unchanged, changes);
        PutVarint(ZigZag(*value - former), changes);
        former = *value;
        unchanged = value + 1;
      }
      ++value;
    }
  }
}

bool Journal::Host::TakeChanges(absl::string_view changes, v1::Batch& batch) {
  auto& values = *batch.mutable_values();
  std::vector<bool> seen(starts.size());
  for (const uint32_t set : batch.sets()) {
    if (set >= seen.size() || seen[set]) return false;
    seen[set] = true;
    const std::span<const uint64_t> former = LastOf(set);
    values.Add(former.begin(), former.end());
  }
  for (std::span rest(values.mutable_data(), values.size());
       !changes.empty();) {
    uint64_t skipped = 0;
    uint64_t difference = 0;
    if (!GetVarint(changes, skipped) || skipped >= rest.size() ||
        !GetVarint(changes, difference)) {
      return false;
    }
    rest[skipped] += UnZigZag(difference);
    rest = rest.subspan(skipped + 1);
  }
  const uint64_t* value = values.data();
  for (const uint32_t set : batch.sets()) {
    for (uint64_t& former : LastOf(set)) former = *value++;
  }
  return true;
}

void Journal::Add(const std::shared_ptr<const HostSchema>& schema,
                  v1::Batch& batch) {
  store::v1::JournalRecord& record = *next_.add_records();
  record.set_host_id(schema->host_id());
  Host& host = hosts_[schema->host_id()];
  if (host.schema != schema) {
    host.Adopt(schema);
    record.set_schema(schema->bytes);
  }
  host.PutChanges(batch, *record.mutable_changes());
  google::protobuf::RepeatedField<uint64_t> values;
  values.Swap(batch.mutable_values());
  batch.SerializeToString(record.mutable_batch());
  values.Swap(batch.mutable_values());
  Charge(record, batch, host.share);
}

size_t Journal::FinishEntry(Database::Changes& changes) {
  if (next_.records().empty()) return 0;
  const std::string entry = next_.SerializeAsString();
  changes.Put(keys::Journal(partition_, entries_++), entry);
  // Not Clear(), which would keep the memory of the largest entry.
  next_ = store::v1::JournalEntry();
  return entry.size();
}

absl::Status Journal::Replay(
    absl::string_view key, absl::string_view entry, Interner& interner,
    const std::function<absl::Status(const HostSchema&, const v1::Batch&)>&
        apply) {
  if (key != keys::Journal(partition_, entries_)) {
    return Damaged(absl::StrCat("entry ", entries_, " is missing"));
  }
  if (!next_.ParseFromArray(entry.data(), static_cast<int>(entry.size()))) {
    return Damaged("an entry does not parse");
  }
  v1::Batch batch;
  for (const store::v1::JournalRecord& record : next_.records()) {
    Host& host = hosts_[record.host_id()];
    if (!record.schema().empty()) {
      v1::Schema message;
      if (!message.ParseFromString(record.schema())) {
        return Damaged("a schema does not parse");
      }
      const auto made = HostSchema::Make(message, interner);
      if (!made.ok()) return Damaged(made.status().message());
      host.Adopt(*made);
    }
    if (host.schema == nullptr || !batch.ParseFromString(record.batch()) ||
        !host.TakeChanges(record.changes(), batch) ||
        !host.schema->Check(batch).ok()) {
      return Damaged("a batch does not fit its schema");
    }
    Charge(record, batch, host.share);
    RETURN_IF_ERROR(apply(*host.schema, batch));
  }
  next_ = store::v1::JournalEntry();
  ++entries_;
  return absl::OkStatus();
}

}  // namespace rdmascope
