#include "aggregator/store/sealed_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/store/coding.h"
#include "aggregator/store/prefetch.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// A cursor holds a block, and a host may have any number of names. Later
// counters share one cursor, and their values are copied.
constexpr uint32_t kMaxCursors = 256;

// Its wall clock strictly rises, in milliseconds, within a block.
constexpr uint64_t kMaxRunLength = kBlockMs;

absl::Status Damaged(absl::string_view what) {
  return absl::DataLossError(absl::StrCat(what, " is damaged or missing"));
}

bool Parse(absl::string_view bytes, google::protobuf::Message& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace

absl::StatusOr<std::vector<std::string>> HostsOf(const Database& database,
                                                 PartitionId partition) {
  const std::string begin = keys::Indexes(partition);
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

SealedReader::SealedReader(Shared& shared, PartitionId partition)
    : shared_(shared),
      partition_(partition),
      indexes_{keys::Indexes(partition)},
      manifests_{keys::Manifests(partition)},
      processes_{keys::Processes(partition)} {}

absl::StatusOr<std::optional<absl::string_view>> SealedReader::Get(
    Table& table, absl::string_view key_end) {
  if (table.cursor.use_count() != 1) {
    table.cursor =
        std::make_shared<Database::Cursor>(shared_.database, shared_.snapshot);
  }
  table.key.resize(table.prefix_size);
  table.key.append(key_end.data(), key_end.size());
  return table.cursor->Get(table.key);
}

absl::Status SealedReader::Read(const std::string& host_id,
                                HostHistory& history) {
  ++reads_;
  shared_.selector.ResetIfLarge();
  if (const uint64_t resets = shared_.selector.resets();
      std::exchange(selector_resets_, resets) != resets) {
    counters_.clear();
  }
  ASSIGN_OR_RETURN(auto bytes, Get(indexes_, host_id));
  if (!bytes) return absl::OkStatus();
  store::v1::HostIndex& index = shared_.index;
  if (absl::string_view head; !GetSized(*bytes, head) || !Parse(head, index)) {
    return Damaged("a host's index");
  }
  RETURN_IF_ERROR(LoadManifest(host_id));

  const Selection& selection = shared_.selector.selection();
  const auto& inventories = shared_.manifest->inventories;
  for (const store::v1::Presence& stored : index.presence()) {
    if (stored.inventory() >= inventories.size())
      return Damaged("an inventory");
    const TimeRange time{stored.first_unix_ms(), stored.last_unix_ms()};
    if (!time.Overlaps(selection.time)) continue;
    history.presence.push_back(
        {inventories[stored.inventory()], time, stored.farewell()});
  }
  if (index.has_processes() && selection.wants_processes) {
    RETURN_IF_ERROR(ReadProcesses(history));
  }
  if (!selection.wants_counter) return absl::OkStatus();
  history.buffers.push_back(indexes_.cursor);
  return ReadChunks(*bytes, history);
}

absl::Status SealedReader::LoadManifest(const std::string& host_id) {
  const uint64_t fingerprint = shared_.index.manifest_fingerprint();
  if (shared_.manifest != nullptr && shared_.fingerprint == fingerprint &&
      shared_.host_id == host_id) {
    return absl::OkStatus();
  }
  shared_.fingerprint = fingerprint;
  shared_.host_id = host_id;
  shared_.manifest = shared_.manifests.Find(host_id, fingerprint);
  if (shared_.manifest != nullptr) {
    if (shared_.selector.selection().wants_counter) {
      for (const auto& track : shared_.manifest->tracks) Prefetch(*track);
    }
    return absl::OkStatus();
  }

  ASSIGN_OR_RETURN(const auto bytes,
                   Get(manifests_, keys::Ordinal(shared_.index.ordinal())));
  if (!bytes || FingerprintOf(*bytes) != fingerprint) {
    return Damaged("a manifest");
  }
  ASSIGN_OR_RETURN(Manifest parsed, Manifest::Parse(*bytes, shared_.interner));
  shared_.manifest =
      shared_.manifests.Add(host_id, fingerprint, std::move(parsed));
  return absl::OkStatus();
}

absl::Status SealedReader::ReadProcesses(HostHistory& history) {
  ASSIGN_OR_RETURN(const auto bytes,
                   Get(processes_, keys::Ordinal(shared_.index.ordinal())));
  if (!bytes || !Parse(*bytes, history.processes.emplace_back()) ||
      std::ranges::any_of(history.processes.back().rows(), [](const auto& row) {
        return row.observations().empty();
      })) {
    return Damaged("a process table");
  }
  return absl::OkStatus();
}

absl::Status SealedReader::ReadChunks(absl::string_view runs,
                                      HostHistory& history) {
  PrefetchBytes(runs);
  const auto& tracks = shared_.manifest->tracks;
  absl::string_view wall_clock;
  std::optional<Column> unix_ms;
  for (uint64_t run = 0; !runs.empty(); ++run) {
    uint64_t listed = 0;
    uint64_t count = 0;
    absl::string_view wall;
    absl::string_view monotonic;
    if (!GetVarint(runs, listed) || listed >= tracks.size() ||
        !GetVarint(runs, count) || count > kMaxRunLength ||
        !GetSized(runs, wall) || !GetSized(runs, monotonic)) {
      return Damaged("a run");
    }
    if (!wall.empty()) {
      wall_clock = wall;
      unix_ms.reset();
    }
    const std::shared_ptr<const Track>& track = tracks[listed];
    const auto wanted = shared_.selector.Of(*track);
    if (wanted.empty()) continue;
    if (!unix_ms || unix_ms->count() != count) {
      ASSIGN_OR_RETURN(unix_ms, Column::Parse(wall_clock, count));
    }
    if (!TimeOf(*unix_ms).Overlaps(shared_.selector.selection().time)) continue;
    ASSIGN_OR_RETURN(const Column monotonic_us,
                     Column::Parse(monotonic, count));
    for (const auto [position, counter] : wanted) {
      ASSIGN_OR_RETURN(const absl::string_view bytes,
                       TakeColumn(counter, run, history));
      ASSIGN_OR_RETURN(const Column values, Column::Parse(bytes, count));
      history.chunks.push_back(
          {track, position, *unix_ms, monotonic_us, values});
    }
  }
  return absl::OkStatus();
}

// A counter's value is (run, length, column) for each run that has the counter,
// in order.
absl::StatusOr<absl::string_view> SealedReader::TakeColumn(
    uint32_t counter, uint64_t run, HostHistory& history) {
  while (counters_.size() <= counter) {
    counters_.push_back(
        {keys::Chunks(partition_, shared_.selector.NameOf(counters_.size()))});
  }
  Table& table = counters_[counter];
  if (std::exchange(table.read, reads_) != reads_) {
    const bool borrows = counter >= kMaxCursors;
    if (borrows) table.cursor.swap(spare_cursor_);
    const auto value = Get(table, keys::Ordinal(shared_.index.ordinal()));
    if (borrows) table.cursor.swap(spare_cursor_);
    RETURN_IF_ERROR(value.status());
    table.rest = value->value_or("");
    PrefetchBytes(table.rest);
    if (borrows) {
      table.rest = history.Keep(table.rest);
    } else {
      history.buffers.push_back(table.cursor);
    }
  }
  uint64_t found = 0;
  absl::string_view column;
  while (GetVarint(table.rest, found) && GetSized(table.rest, column)) {
    if (found == run) return column;
  }
  return Damaged("a chunk");
}

}  // namespace rdmascope
