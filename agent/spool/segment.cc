#include "agent/spool/segment.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

namespace rdmascope {
namespace {

// Copies of a schema are this far apart, so that a bad sector spares some.
constexpr uint64_t kSchemaCopyDistance = uint64_t{128} << 10;

bool IsOfRun(const SpoolRecord& record, RecordType type, uint64_t run_id) {
  return record.header.version == kSpoolVersion && record.header.type == type &&
         record.header.run_id == run_id;
}

class SegmentReader {
 public:
  SegmentReader(absl::string_view bytes, const BatchSpan& held,
                absl::string_view host_id)
      : held_(held), host_id_(host_id) {
    for (const SpoolRecord& record : FindRecords(bytes)) {
      if (record.payload.empty()) continue;
      if (IsOfRun(record, RecordType::kBatch, held.run_id))
        batches_.emplace(record.header.sequence, record);
      if (IsOfRun(record, RecordType::kSchema, held.run_id))
        schemas_[record.header.schema].record = record;
    }
  }

  // False once the page is full.
  bool Read(SequenceSet::Range range, size_t max_bytes, Page& page) {
    uint64_t next = range.first;
    for (auto batch = batches_.lower_bound(range.first);
         batch != batches_.end() && batch->first <= range.last; ++batch) {
      if (bytes_ >= max_bytes) return false;
      const auto& [sequence, record] = *batch;
      auto parcel = std::make_shared<Parcel>();
      parcel->schema = Schema(record.header.schema);
      if (parcel->schema == nullptr || !record.Parse(parcel->batch) ||
          parcel->batch.sequence() != sequence) {
        continue;
      }
      if (next < sequence) page.damaged.push_back(Gap(next, sequence - 1));
      bytes_ += parcel->batch.SpaceUsedLong();
      page.parcels.push_back(std::move(parcel));
      if (sequence == range.last) return true;
      next = sequence + 1;
    }
    page.damaged.push_back(Gap(next, range.last));
    return true;
  }

 private:
  struct LazySchema {
    SpoolRecord record;
    std::shared_ptr<const v1::Schema> parsed;
  };

  // Null if no copy of it can be used.
  std::shared_ptr<const v1::Schema> Schema(uint16_t number) {
    LazySchema& lazy = schemas_[number];
    if (lazy.record.payload.empty()) return lazy.parsed;
    auto schema = std::make_shared<v1::Schema>();
    if (lazy.record.Parse(*schema) && schema->run_id() == held_.run_id &&
        schema->host().id() == host_id_) {
      bytes_ += schema->SpaceUsedLong();
      lazy.parsed = std::move(schema);
    }
    lazy.record = {};  // NOLINT(*-enum-default-initialization): never read.
    return lazy.parsed;
  }

  // The batches on either side bound its time, unless the clock went back.
  BatchSpan Gap(uint64_t first, uint64_t last) const {
    BatchSpan gap = held_;
    gap.first = first;
    gap.last = last;
    if (const auto at = batches_.lower_bound(first); at != batches_.begin())
      gap.first_unix_ms = std::prev(at)->second.header.unix_ms;
    if (const auto after = batches_.upper_bound(last); after != batches_.end())
      gap.last_unix_ms = after->second.header.unix_ms;
    if (gap.first_unix_ms <= gap.last_unix_ms) return gap;
    return {held_.run_id, first, last, held_.first_unix_ms, held_.last_unix_ms};
  }

  const BatchSpan held_;
  const absl::string_view host_id_;
  std::map<uint64_t, SpoolRecord> batches_;  // By sequence.
  std::map<uint16_t, LazySchema> schemas_;
  size_t bytes_ = 0;
};

}  // namespace

BatchSpan BatchSpan::Of(const Parcel& parcel) {
  const v1::Batch& batch = parcel.batch;
  return {parcel.schema->run_id(), batch.sequence(), batch.sequence(),
          batch.unix_ms(), batch.unix_ms()};
}

void BatchSpan::Include(const BatchSpan& other) {
  if (empty()) *this = other;
  if (other.empty() || other.run_id != run_id) return;
  first = std::min(first, other.first);
  last = std::max(last, other.last);
  first_unix_ms = std::min(first_unix_ms, other.first_unix_ms);
  last_unix_ms = std::max(last_unix_ms, other.last_unix_ms);
}

bool SegmentWriter::Continues(const Parcel& parcel) const {
  return parcel.schema->run_id() == info_.batches.run_id &&
         parcel.batch.sequence() == info_.batches.last + 1;
}

std::string SegmentWriter::Add(const Parcel& parcel) {
  std::string bytes;
  const auto append = [&](RecordType type,
                          const google::protobuf::MessageLite& message) {
    AppendRecord({.type = type,
                  .schema = schema_number_,
                  .run_id = parcel.schema->run_id(),
                  .sequence = parcel.batch.sequence(),
                  .unix_ms = parcel.batch.unix_ms()},
                 message, bytes);
  };
  if (parcel.schema != schema_) {
    schema_ = parcel.schema;
    ++schema_number_;
    next_schema_copy_ = 0;
    append(RecordType::kSchema, *schema_);
  }
  append(RecordType::kBatch, parcel.batch);
  if (info_.bytes >= next_schema_copy_) {
    append(RecordType::kSchema, *schema_);
    next_schema_copy_ = info_.bytes + bytes.size() + kSchemaCopyDistance;
  }
  info_.bytes += bytes.size();
  info_.batches.Include(BatchSpan::Of(parcel));
  return bytes;
}

BatchSpan SpanOf(std::span<const SpoolRecord> records) {
  BatchSpan span;
  for (const SpoolRecord& record : records) {
    const RecordHeader& header = record.header;
    if (header.sequence == 0) continue;
    span.Include({header.run_id, header.sequence, header.sequence,
                  header.unix_ms, header.unix_ms});
  }
  return span;
}

Page ReadPage(absl::string_view bytes, const BatchSpan& held,
              std::span<const SequenceSet::Range> wanted,
              absl::string_view host_id, size_t max_bytes) {
  SegmentReader reader(bytes, held, host_id);
  Page page;
  for (const SequenceSet::Range& range : wanted) {
    if (!reader.Read(range, max_bytes, page)) break;
  }
  return page;
}

}  // namespace rdmascope
