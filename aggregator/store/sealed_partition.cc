#include "aggregator/store/sealed_partition.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "aggregator/store/coding.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// No counter has these names, as a counter's has a '/'.
constexpr char kIndexCursor[] = "index";
constexpr char kProcessCursor[] = "processes";

constexpr size_t kMaxCursors = 1024;

constexpr size_t kWriteBytes = size_t{1} << 20;

std::string CounterKey(const v1::Layout& layout, int position) {
  return absl::StrCat(layout.scope(), "/", layout.names(position));
}

absl::Status Damaged(absl::string_view what) {
  return absl::DataLossError(absl::StrCat(what, " is damaged or missing"));
}

bool Parse(absl::string_view bytes, google::protobuf::Message& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

// A counter's value is (run, length, column) for each run that has the counter,
// in order. Consumes it up to and including `run`, and returns that column.
absl::StatusOr<absl::string_view> TakeColumn(absl::string_view& value,
                                             uint64_t run) {
  uint64_t found = 0;
  uint64_t length = 0;
  while (GetVarint(value, found) && GetVarint(value, length) &&
         length <= value.size()) {
    const absl::string_view column = value.substr(0, length);
    value.remove_prefix(length);
    if (found == run) return column;
  }
  return Damaged("a chunk");
}

absl::Status SealHost(PartitionId partition, const std::string& host_id,
                      uint32_t ordinal, const HostBuffer& host,
                      Database::Changes& changes) {
  ManifestWriter manifest;
  store::v1::HostIndex index;
  index.set_ordinal(ordinal);
  for (const Presence& stretch : host.presence()) {
    store::v1::Presence& stored = *index.add_presence();
    stored.set_inventory(manifest.Add(*stretch.inventory));
    stored.set_first_unix_ms(stretch.time.first);
    stored.set_last_unix_ms(stretch.time.last);
    stored.set_farewell(stretch.farewell);
  }

  std::map<std::string, std::string> counters;
  std::string column;
  for (const RunBuffer& run : host.runs()) {
    const v1::Layout& layout = *run.track()->layout;
    for (int position = 0; position < layout.names_size(); ++position) {
      column.clear();
      RETURN_IF_ERROR(
          run.EncodeWhole(RunBuffer::kFirstCounter + position, column));
      std::string& value = counters[CounterKey(layout, position)];
      PutVarint(index.runs_size(), value);
      PutVarint(column.size(), value);
      value += column;
    }
    store::v1::Run& stored = *index.add_runs();
    stored.set_track(manifest.Add(*run.track()));
    stored.set_count(run.count());
    RETURN_IF_ERROR(
        run.EncodeWhole(RunBuffer::kUnixMs, *stored.mutable_unix_ms()));
    RETURN_IF_ERROR(run.EncodeWhole(RunBuffer::kMonotonicUs,
                                    *stored.mutable_monotonic_us()));
  }
  for (const auto& [counter, value] : counters) {
    changes.Put(keys::Chunks(partition, counter, ordinal), value);
  }

  if (!host.processes().rows().empty()) {
    index.set_has_processes(true);
    changes.Put(keys::Processes(partition, ordinal),
                host.processes().SerializeAsString());
  }
  index.set_manifest(manifest.bytes());
  changes.Put(keys::Index(partition, host_id), index.SerializeAsString());
  return absl::OkStatus();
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
  RETURN_IF_ERROR(SealHost(partition_, host_id, ordinal_++, host, changes_));
  if (changes_.bytes() < kWriteBytes) return absl::OkStatus();
  return database_.Write(changes_, Database::Durability::kAfterFlush);
}

absl::StatusOr<uint64_t> SealedWriter::Finish() {
  RETURN_IF_ERROR(database_.Write(changes_, Database::Durability::kAfterFlush));
  RETURN_IF_ERROR(database_.Flush());
  return database_.flushed_bytes() - flushed_before_;
}

absl::StatusOr<std::vector<std::string>> HostsOf(const Database& database,
                                                 PartitionId partition) {
  const std::string begin = keys::Index(partition, "");
  std::string end = begin;
  ++end.back();
  std::vector<std::string> ids;
  RETURN_IF_ERROR(
      database.ForRange(begin, end, [&](absl::string_view key, auto) {
        ids.emplace_back(key.substr(begin.size()));
        return true;
      }));
  return ids;
}

Selection Everything() {
  return {.time = {0, std::numeric_limits<UnixMs>::max()},
          .wants_counter = [](auto...) { return true; },
          .wants_processes = true};
}

absl::StatusOr<std::optional<absl::string_view>> SealedReader::Get(
    const std::string& cursor, const std::string& key) {
  // Each holds a block, and a host may have any number of names.
  if (cursors_.size() > kMaxCursors) cursors_.clear();
  return cursors_.try_emplace(cursor, database_, snapshot_)
      .first->second.Get(key);
}

absl::Status SealedReader::Read(const std::string& host_id, Selector& selector,
                                ManifestReader& manifests,
                                HostHistory& history) {
  ASSIGN_OR_RETURN(std::optional<absl::string_view> bytes,
                   Get(kIndexCursor, keys::Index(partition_, host_id)));
  if (!bytes) return absl::OkStatus();
  store::v1::HostIndex index;
  if (!Parse(*bytes, index)) return Damaged("a host's index");
  ASSIGN_OR_RETURN(const Manifest* manifest, manifests.Read(index.manifest()));

  for (const store::v1::Presence& stored : index.presence()) {
    if (stored.inventory() >= manifest->inventories.size()) {
      return Damaged("an inventory");
    }
    const TimeRange time{stored.first_unix_ms(), stored.last_unix_ms()};
    if (!time.Overlaps(selector.selection().time)) continue;
    history.presence.push_back(
        {manifest->inventories[stored.inventory()], time, stored.farewell()});
  }
  if (index.has_processes() && selector.selection().wants_processes) {
    ASSIGN_OR_RETURN(bytes, Get(kProcessCursor,
                                keys::Processes(partition_, index.ordinal())));
    if (!bytes || !Parse(*bytes, history.processes.emplace_back()) ||
        std::ranges::any_of(
            history.processes.back().rows(),
            [](const auto& row) { return row.observations().empty(); })) {
      return Damaged("a process table");
    }
  }
  return ReadChunks(index, *manifest, selector, history);
}

absl::Status SealedReader::ReadChunks(const store::v1::HostIndex& index,
                                      const Manifest& manifest,
                                      Selector& selector,
                                      HostHistory& history) {
  // What is left of each counter's value.
  std::map<std::string, absl::string_view> values;
  for (int number = 0; number < index.runs_size(); ++number) {
    const store::v1::Run& run = index.runs(number);
    if (run.track() >= manifest.tracks.size()) return Damaged("a track");
    const std::shared_ptr<const Track>& track = manifest.tracks[run.track()];
    const std::vector<int>& positions = selector.Positions(*track);
    if (positions.empty()) continue;
    ASSIGN_OR_RETURN(const Column unix_ms,
                     Column::Parse(history.Keep(run.unix_ms()), run.count()));
    if (!TimeOf(unix_ms).Overlaps(selector.selection().time)) continue;
    ASSIGN_OR_RETURN(
        const Column monotonic_us,
        Column::Parse(history.Keep(run.monotonic_us()), run.count()));

    for (const int position : positions) {
      const std::string counter = CounterKey(*track->layout, position);
      const auto [value, is_new] = values.try_emplace(counter);
      if (is_new) {
        ASSIGN_OR_RETURN(
            const std::optional<absl::string_view> stored,
            Get(counter, keys::Chunks(partition_, counter, index.ordinal())));
        value->second = history.Keep(std::string(stored.value_or("")));
      }
      ASSIGN_OR_RETURN(const absl::string_view bytes,
                       TakeColumn(value->second, number));
      ASSIGN_OR_RETURN(const Column column, Column::Parse(bytes, run.count()));
      history.chunks.push_back(
          {track, position, unix_ms, monotonic_us, column});
    }
  }
  return absl::OkStatus();
}

}  // namespace rdmascope
