#include "aggregator/store/open_partition.h"

#include <algorithm>

#include "aggregator/store/interner.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// How many of the latest runs or stretches a reading may carry on. Trying all
// would make a host that sends in no order cost quadratic time.
constexpr size_t kCandidates = 8;

// The readings of one track's runs, as RunBuffer's rows: by time, none twice.
absl::StatusOr<std::vector<std::vector<uint64_t>>> RowsOf(
    const std::vector<std::span<const Chunk>>& runs) {
  std::vector<std::vector<uint64_t>> rows;
  std::vector<uint64_t> columns;
  for (const std::span<const Chunk> run : runs) {
    columns.clear();
    RETURN_IF_ERROR(run[0].unix_ms.Decode(columns));
    RETURN_IF_ERROR(run[0].monotonic_us.Decode(columns));
    for (const Chunk& chunk : run)
      RETURN_IF_ERROR(chunk.values.Decode(columns));
    const size_t count = run[0].values.count();
    for (size_t i = 0; i < count; ++i) {
      auto& row = rows.emplace_back(columns.size() / count);
      for (size_t j = 0; j < row.size(); ++j) row[j] = columns[j * count + i];
    }
  }
  std::sort(rows.begin(), rows.end());
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

}  // namespace

void HostBuffer::Add(const HostSchema& schema, const v1::Batch& batch) {
  const UnixMs time = batch.unix_ms();
  AddPresence({schema.inventory, {time, time}, batch.farewell()});
  processes_.Add(*schema.inventory, batch);

  const uint64_t* next = batch.values().data();
  for (int i = 0; i < batch.sets_size(); ++i) {
    const std::shared_ptr<const Track>& track = schema.tracks[batch.sets(i)];
    const std::span<const uint64_t> values(next, track->layout->names_size());
    next += values.size();
    AddRow(track, time, batch.monotonic_us() + batch.offsets_us(i), values);
  }
}

void HostBuffer::AddRow(const std::shared_ptr<const Track>& track,
                        UnixMs unix_ms, int64_t monotonic_us,
                        std::span<const uint64_t> values) {
  const auto append_to = [&](uint32_t run) {
    return runs_[run].TryAppend(unix_ms, monotonic_us, values);
  };
  auto& runs = runs_by_track_[track.get()];
  if (std::ranges::any_of(runs, append_to)) return;
  if (runs.empty()) {
    CountNames(*track->layout);
    CountNames(track->set);
  }
  if (runs.size() == kCandidates) runs.erase(runs.begin());
  runs.push_back(runs_.size());
  runs_.emplace_back(track);
  append_to(runs.back());
  variety_.series += values.size();
}

void HostBuffer::AddPresence(const Presence& added) {
  const size_t candidates = std::min(presence_.size(), kCandidates);
  for (auto stretch = presence_.rbegin();
       stretch != presence_.rbegin() + static_cast<ptrdiff_t>(candidates);
       ++stretch) {
    const int64_t wait_ms = added.time.first - stretch->time.last;
    if (stretch->inventory == added.inventory &&
        stretch->farewell == v1::FAREWELL_UNSPECIFIED && wait_ms >= 0 &&
        wait_ms <= added.inventory->max_gap_ms()) {
      stretch->time.last = added.time.last;
      stretch->farewell = added.farewell;
      return;
    }
  }
  presence_.push_back(added);
  CountNames(*added.inventory);
}

void HostBuffer::CountNames(const Inventory& inventory) {
  if (!counted_.insert(&inventory).second) return;
  CountNames(*inventory.host);
  for (const auto& device : inventory.devices) CountNames(*device);
  variety_.name_bytes += inventory.devices.size() * sizeof(void*);
  for (const auto& source : inventory.sources) {
    variety_.name_bytes += source.ByteSizeLong();
  }
}

void HostBuffer::CountNames(const google::protobuf::Message& part) {
  if (counted_.insert(&part).second) variety_.name_bytes += part.ByteSizeLong();
}

absl::Status HostBuffer::Absorb(const HostHistory& history,
                                Interner& interner) {
  std::vector<Presence> stretches = history.presence;
  std::ranges::stable_sort(stretches, {},
                           [](const Presence& p) { return p.time.first; });
  for (Presence& stretch : stretches) {
    stretch.inventory = interner.Share(*stretch.inventory);
    AddPresence(stretch);
  }
  for (const auto& table : history.processes) processes_.Absorb(table);

  // A run's chunks come together, in the order of its layout.
  std::vector<std::shared_ptr<const Track>> tracks;
  absl::flat_hash_map<const Track*, std::vector<std::span<const Chunk>>> runs;
  for (std::span<const Chunk> rest = history.chunks; !rest.empty();) {
    const auto track = interner.Share(*rest.front().track);
    auto& of_track = runs[track.get()];
    if (of_track.empty()) tracks.push_back(track);
    of_track.push_back(rest.first(track->layout->names_size()));
    rest = rest.subspan(of_track.back().size());
  }
  for (const auto& track : tracks) {
    ASSIGN_OR_RETURN(const auto rows, RowsOf(runs[track.get()]));
    for (const std::vector<uint64_t>& row : rows) {
      AddRow(track, static_cast<UnixMs>(row[RunBuffer::kUnixMs]),
             static_cast<int64_t>(row[RunBuffer::kMonotonicUs]),
             std::span(row).subspan(RunBuffer::kFirstCounter));
    }
  }
  return absl::OkStatus();
}

absl::Status HostBuffer::Read(Selector& selector, HostHistory& history) const {
  const Selection& selection = selector.selection();
  for (const Presence& stretch : presence_) {
    if (stretch.time.Overlaps(selection.time)) {
      history.presence.push_back(stretch);
    }
  }
  for (const RunBuffer& run : runs_) {
    const std::vector<int>& positions = selector.Positions(*run.track());
    if (positions.empty()) continue;
    RETURN_IF_ERROR(run.Read(selection.time, positions, history));
  }
  if (selection.wants_processes) history.processes.push_back(processes());
  return absl::OkStatus();
}

void OpenPartition::Add(const HostSchema& schema, const v1::Batch& batch) {
  const std::lock_guard lock(mutex_);
  hosts_[schema.host_id()].Add(schema, batch);
}

HostBuffer::Variety OpenPartition::VarietyOf(const std::string& host_id) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(host_id);
  return host == hosts_.end() ? HostBuffer::Variety() : host->second.variety();
}

absl::Status OpenPartition::Read(const std::string& host_id, Selector& selector,
                                 HostHistory& history) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(host_id);
  if (host == hosts_.end()) return absl::OkStatus();
  return host->second.Read(selector, history);
}

}  // namespace rdmascope
