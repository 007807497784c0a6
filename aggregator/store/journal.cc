#include "aggregator/store/journal.h"

#include "absl/strings/str_cat.h"

namespace rdmascope {
namespace {

absl::Status Damaged(absl::string_view why) {
  return absl::DataLossError(absl::StrCat("the journal is damaged: ", why));
}

}  // namespace

void Journal::Add(const std::shared_ptr<const HostSchema>& schema,
                  const v1::Batch& batch) {
  store::v1::JournalRecord& record = *next_.add_records();
  record.set_host_id(schema->host_id());
  std::shared_ptr<const HostSchema>& last = schemas_[schema->host_id()];
  if (last != schema) {
    last = schema;
    record.set_schema(schema->bytes);
  }
  batch.SerializeToString(record.mutable_batch());
}

size_t Journal::FinishEntry(Database::Changes& changes) {
  if (next_.records().empty()) return 0;
  const std::string entry = next_.SerializeAsString();
  changes.Put(keys::Journal(partition_, entries_++), entry);
  next_.Clear();
  return entry.size();
}

absl::Status Journal::Replay(
    absl::string_view entry, Interner& interner,
    const std::function<void(const HostSchema&, const v1::Batch&)>& apply) {
  if (!next_.ParseFromArray(entry.data(), static_cast<int>(entry.size()))) {
    return Damaged("an entry does not parse");
  }
  v1::Batch batch;
  for (const store::v1::JournalRecord& record : next_.records()) {
    std::shared_ptr<const HostSchema>& schema = schemas_[record.host_id()];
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
    apply(*schema, batch);
  }
  next_.Clear();
  ++entries_;
  return absl::OkStatus();
}

}  // namespace rdmascope
