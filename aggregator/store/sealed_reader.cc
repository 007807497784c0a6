#include "aggregator/store/sealed_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/store/coding.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// Each holds a block, and a host may have any number of names.
constexpr size_t kMaxCursors = 1024;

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
  if (table.cursor == nullptr) {
    if (++cursors_ > kMaxCursors) {
      for (Table& counter : counters_) counter.cursor.reset();
      cursors_ = 0;
    }
    table.cursor =
        std::make_unique<Database::Cursor>(shared_.database, shared_.snapshot);
  }
  table.key.resize(table.prefix_size);
  table.key.append(key_end.data(), key_end.size());
  return table.cursor->Get(table.key);
}

absl::Status SealedReader::Read(const std::string& host_id,
                                HostHistory& history) {
  ++reads_;
  ASSIGN_OR_RETURN(const auto bytes, Get(indexes_, host_id));
  if (!bytes) return absl::OkStatus();
  store::v1::HostIndex& index = shared_.index;
  if (!Parse(*bytes, index)) return Damaged("a host's index");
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
  return ReadChunks(history);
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
  if (shared_.manifest != nullptr) return absl::OkStatus();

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

absl::Status SealedReader::ReadChunks(HostHistory& history) {
  const auto& tracks = shared_.manifest->tracks;
  absl::string_view wall_clock;
  bool wall_clock_is_kept = false;
  for (int number = 0; number < shared_.index.runs_size(); ++number) {
    const store::v1::Run& run = shared_.index.runs(number);
    if (run.track() >= tracks.size()) return Damaged("a track");
    if (!run.unix_ms().empty()) {
      wall_clock = run.unix_ms();
      wall_clock_is_kept = false;
    }
    const std::shared_ptr<const Track>& track = tracks[run.track()];
    const auto wanted = shared_.selector.Of(*track);
    if (wanted.empty()) continue;
    if (!std::exchange(wall_clock_is_kept, true)) {
      wall_clock = history.Keep(wall_clock);
    }
    ASSIGN_OR_RETURN(const Column unix_ms,
                     Column::Parse(wall_clock, run.count()));
    if (!TimeOf(unix_ms).Overlaps(shared_.selector.selection().time)) continue;
    ASSIGN_OR_RETURN(
        const Column monotonic_us,
        Column::Parse(history.Keep(run.monotonic_us()), run.count()));
    for (const auto [position, counter] : wanted) {
      ASSIGN_OR_RETURN(const Column values,
                       TakeColumn(counter, number, history));
      history.chunks.push_back(
          {track, position, unix_ms, monotonic_us, values});
    }
  }
  return absl::OkStatus();
}

// A counter's value is (run, length, column) for each run that has the counter,
// in order.
absl::StatusOr<Column> SealedReader::TakeColumn(uint32_t counter, int run,
                                                HostHistory& history) {
  while (counters_.size() <= counter) {
    counters_.push_back(
        {keys::Chunks(partition_, shared_.selector.NameOf(counters_.size()))});
  }
  Table& table = counters_[counter];
  if (std::exchange(table.read, reads_) != reads_) {
    ASSIGN_OR_RETURN(const auto value,
                     Get(table, keys::Ordinal(shared_.index.ordinal())));
    table.rest = history.Keep(value.value_or(""));
  }
  uint64_t found = 0;
  uint64_t length = 0;
  while (GetVarint(table.rest, found) && GetVarint(table.rest, length) &&
         length <= table.rest.size()) {
    const absl::string_view column = table.rest.substr(0, length);
    table.rest.remove_prefix(length);
    if (std::cmp_equal(found, run)) {
      return Column::Parse(column, shared_.index.runs(run).count());
    }
  }
  return Damaged("a chunk");
}

}  // namespace rdmascope
