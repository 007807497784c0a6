#include "aggregator/store/sealed_writer.h"

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/store/coding.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr size_t kWriteBytes = size_t{1} << 20;

class Encoder {
 public:
  // The result is valid until the next call.
  absl::StatusOr<absl::string_view> Encode(const Column& column) {
    values_.clear();
    if (column.constant()) {
      values_.push_back(column.first());
    } else {
      RETURN_IF_ERROR(column.Decode(values_));
    }
    bytes_.clear();
    EncodeColumn(values_, bytes_);
    return absl::string_view(bytes_);
  }

 private:
  std::vector<uint64_t> values_;
  std::string bytes_;
};

// Appends the list of runs to `index`, and returns each counter's value by its
// name.
absl::StatusOr<std::map<std::string, std::string>> EncodeRuns(
    const HostBuffer& host, ManifestWriter& manifest, std::string& index) {
  std::map<std::string, std::string> counters;
  Encoder encoder;
  std::string last_unix_ms;
  uint64_t number = 0;
  for (const RunBuffer& run : host.runs()) {
    const v1::Layout& layout = *run.track()->layout;
    for (int position = 0; position < layout.names_size(); ++position) {
      ASSIGN_OR_RETURN(const absl::string_view column,
                       encoder.Encode(run.values(position)));
      std::string& value =
          counters[absl::StrCat(layout.scope(), "/", layout.names(position))];
      PutVarint(number, value);
      PutSized(column, value);
    }
    ++number;
    PutVarint(manifest.Add(run.track()), index);
    PutVarint(run.unix_ms().count(), index);
    ASSIGN_OR_RETURN(absl::string_view clock, encoder.Encode(run.unix_ms()));
    PutSized(clock == last_unix_ms ? "" : clock, index);
    last_unix_ms.assign(clock.data(), clock.size());
    ASSIGN_OR_RETURN(clock, encoder.Encode(run.monotonic_us()));
    PutSized(clock, index);
  }
  return counters;
}

}  // namespace

absl::Status SealedWriter::Begin() {
  const std::string begin = keys::Partition(keys::kData, partition_);
  const std::string end = keys::Partition(keys::kData, partition_.next());
  bool leftovers = false;
  RETURN_IF_ERROR(database_.ForRange(begin, end, [&](auto, auto) {
    leftovers = true;
    return false;
  }));
  if (leftovers) changes_.DeleteRange(begin, end);
  flushed_before_ = database_.flushed_bytes();
  return absl::OkStatus();
}

absl::Status SealedWriter::Add(const std::string& host_id,
                               const HostBuffer& host) {
  const std::string ordinal = keys::Ordinal(ordinal_);
  const auto put = [&](const std::string& table, absl::string_view value) {
    changes_.Put(table + ordinal, value);
  };
  ManifestWriter manifest;
  store::v1::HostIndex index;
  index.set_ordinal(ordinal_++);
  for (const Presence& stretch : host.presence()) {
    store::v1::Presence& stored = *index.add_presence();
    stored.set_inventory(manifest.Add(stretch.inventory));
    stored.set_first_unix_ms(stretch.time.first);
    stored.set_last_unix_ms(stretch.time.last);
    stored.set_farewell(stretch.farewell);
  }
  std::string runs;
  ASSIGN_OR_RETURN(const auto counters, EncodeRuns(host, manifest, runs));
  for (const auto& [counter, value] : counters) {
    put(keys::Chunks(partition_, counter), value);
  }
  if (!host.processes().rows().empty()) {
    index.set_has_processes(true);
    put(keys::Processes(partition_), host.processes().SerializeAsString());
  }
  const std::string bytes = manifest.bytes();
  put(keys::Manifests(partition_), bytes);
  index.set_manifest_fingerprint(FingerprintOf(bytes));
  manifests_.Add(host_id, index.manifest_fingerprint(), manifest.manifest());
  std::string head;
  PutSized(index.SerializeAsString(), head);
  changes_.Put(keys::Indexes(partition_) + host_id, head + runs);

  if (changes_.bytes() < kWriteBytes) return absl::OkStatus();
  return database_.Write(changes_, Database::Durability::kAfterFlush);
}

absl::StatusOr<uint64_t> SealedWriter::Finish() {
  RETURN_IF_ERROR(database_.Write(changes_, Database::Durability::kAfterFlush));
  RETURN_IF_ERROR(database_.Flush());
  return database_.flushed_bytes() - flushed_before_;
}

}  // namespace rdmascope
