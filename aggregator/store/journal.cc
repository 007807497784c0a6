#include "aggregator/store/journal.h"

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

absl::Status Damaged(absl::string_view why) {
  return absl::DataLossError(absl::StrCat("the journal is damaged: ", why));
}

void Charge(const store::v1::JournalRecord& record, Journal::Share& share) {
  ++share.batches;
  share.bytes += record.schema().size() + record.batch().size();
}

}  // namespace

void Journal::Add(const std::shared_ptr<const HostSchema>& schema,
                  const v1::Batch& batch) {
  store::v1::JournalRecord& record = *next_.add_records();
  record.set_host_id(schema->host_id());
  Share& share = shares_[schema->host_id()];
  if (share.schema != schema) {
    share.schema = schema;
    record.set_schema(schema->bytes);
  }
  batch.SerializeToString(record.mutable_batch());
  Charge(record, share);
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
    Share& share = shares_[record.host_id()];
    Charge(record, share);
    std::shared_ptr<const HostSchema>& schema = share.schema;
    if (!record.schema().empty()) {
      v1::Schema message;
      if (!message.ParseFromString(record.schema())) {
        return Damaged("a schema does not parse");
      }
      const auto made = HostSchema::Make(message, interner);
      if (!made.ok()) return Damaged(made.status().message());
      schema = *made;
    }
    if (schema == nullptr || !batch.ParseFromString(record.batch()) ||
        !schema->Check(batch).ok()) {
      return Damaged("a batch does not fit its schema");
    }
    RETURN_IF_ERROR(apply(*schema, batch));
  }
  next_ = store::v1::JournalEntry();
  ++entries_;
  return absl::OkStatus();
}

}  // namespace rdmascope
