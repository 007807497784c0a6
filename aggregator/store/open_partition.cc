#include "aggregator/store/open_partition.h"

#include <algorithm>

#include "common/status_macros.h"

namespace rdmascope {
namespace {

// How many of the latest runs or stretches a reading may carry on. Trying all
// would make a host that sends in no order cost quadratic time.
constexpr size_t kCandidates = 8;

// The readings of one track's runs, each of which is the chunks of a layout.
// They are by time, none twice, and point into `rows`.
absl::StatusOr<std::vector<Reading>> ReadingsOf(
    const std::vector<std::span<const Chunk>>& runs,
    std::vector<uint64_t>& rows) {
  const size_t width = runs.front().size();
  size_t total = 0;
  for (const std::span<const Chunk> run : runs) total += run[0].values.count();
  rows.resize(total * width);
  std::vector<Reading> readings;
  readings.reserve(total);
  std::vector<uint64_t> column;
  for (const std::span<const Chunk> run : runs) {
    const size_t count = run[0].values.count();
    uint64_t* const first_row = &rows[readings.size() * width];
    column.clear();
    RETURN_IF_ERROR(run[0].unix_ms.Decode(column));
    RETURN_IF_ERROR(run[0].monotonic_us.Decode(column));
    for (size_t i = 0; i < count; ++i) {
      readings.push_back({static_cast<UnixMs>(column[i]),
                          static_cast<int64_t>(column[count + i]),
                          {first_row + i * width, width}});
    }
    for (size_t j = 0; j < width; ++j) {
      column.clear();
      RETURN_IF_ERROR(run[j].values.Decode(column));
      for (size_t i = 0; i < count; ++i) first_row[i * width + j] = column[i];
    }
  }
  std::ranges::stable_sort(readings, {}, [](const Reading& reading) {
    return std::pair(reading.unix_ms, reading.monotonic_us);
  });
  const auto repeats =
      std::ranges::unique(readings, [](const Reading& a, const Reading& b) {
        return a.unix_ms == b.unix_ms && a.monotonic_us == b.monotonic_us &&
               std::ranges::equal(a.values, b.values);
      });
  readings.erase(repeats.begin(), repeats.end());
  return readings;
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
    AddRow(track, {time, batch.monotonic_us() + batch.offsets_us(i), values});
  }
}

RunBuffer& HostBuffer::AddRow(const std::shared_ptr<const Track>& track,
                              const Reading& reading) {
  auto& runs = runs_by_track_[track.get()];
  for (const uint32_t run : runs) {
    if (runs_[run].TryAppend(reading, arena_)) return runs_[run];
  }
  if (runs.empty()) {
    CountNames(*track->layout);
    CountNames(track->set);
  }
  if (runs.size() == kCandidates) runs.erase(runs.begin());
  runs.push_back(runs_.size());
  series_ += reading.values.size();
  return runs_.emplace_back(track, reading);
}

absl::Status HostBuffer::AddRuns(
    std::vector<std::span<const Chunk>> of_one_track) {
  const std::shared_ptr<const Track>& track = of_one_track[0][0].track;
  const auto time = [](std::span<const Chunk> run) { return run[0].time(); };
  std::ranges::stable_sort(of_one_track, {},
                           [&](auto run) { return time(run).first; });
  std::vector<uint64_t> rows;
  if (std::ranges::adjacent_find(of_one_track, [&](auto a, auto b) {
        return time(a).Overlaps(time(b));
      }) != of_one_track.end()) {
    ASSIGN_OR_RETURN(const auto readings, ReadingsOf(of_one_track, rows));
    for (const Reading& reading : readings) AddRow(track, reading);
    return absl::OkStatus();
  }
  // Column by column, a counter that stands still costs nothing.
  for (const std::span<const Chunk> run : of_one_track) {
    rows.clear();
    for (const Chunk& chunk : run) rows.push_back(chunk.values.first());
    const Reading first{time(run).first,
                        static_cast<int64_t>(run[0].monotonic_us.first()),
                        rows};
    RETURN_IF_ERROR(AddRow(track, first).AppendRest(run, arena_));
  }
  return absl::OkStatus();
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
  name_bytes_ += inventory.devices.size() * sizeof(void*);
  for (const auto& source : inventory.sources) {
    name_bytes_ += source.ByteSizeLong();
  }
}

void HostBuffer::CountNames(const google::protobuf::Message& part) {
  if (counted_.insert(&part).second) name_bytes_ += part.ByteSizeLong();
}

absl::Status HostBuffer::Absorb(const HostHistory& history) {
  std::vector<Presence> stretches = history.presence;
  std::ranges::stable_sort(stretches, {},
                           [](const Presence& p) { return p.time.first; });
  for (const Presence& stretch : stretches) AddPresence(stretch);
  for (const auto& table : history.processes) processes_.Absorb(table);

  // A run's chunks come together, in the order of its layout.
  std::vector<const Track*> tracks;
  absl::flat_hash_map<const Track*, std::vector<std::span<const Chunk>>> runs;
  for (std::span<const Chunk> rest = history.chunks; !rest.empty();) {
    const auto& track = rest.front().track;
    auto& of_track = runs[track.get()];
    if (of_track.empty()) tracks.push_back(track.get());
    of_track.push_back(rest.first(track->layout->names_size()));
    rest = rest.subspan(of_track.back().size());
  }
  for (const Track* track : tracks) {
    RETURN_IF_ERROR(AddRuns(std::move(runs[track])));
  }
  return absl::OkStatus();
}

void HostBuffer::Read(Selector& selector, HostHistory& history) const {
  const Selection& selection = selector.selection();
  for (const Presence& stretch : presence_) {
    if (stretch.time.Overlaps(selection.time)) {
      history.presence.push_back(stretch);
    }
  }
  if (selection.wants_processes) history.processes.push_back(processes());
  if (!selection.wants_counter) return;
  for (const RunBuffer& run : runs_) Prefetch(*run.track());
  for (const RunBuffer& run : runs_) {
    for (const auto wanted : selector.Of(*run.track())) {
      run.PrefetchValues(wanted.position);
    }
  }
  for (const RunBuffer& run : runs_) {
    const auto wanted = selector.Of(*run.track());
    if (wanted.empty() || !TimeOf(run.unix_ms()).Overlaps(selection.time)) {
      continue;
    }
    for (const auto [position, counter] : wanted) {
      history.chunks.push_back({run.track(), position, run.unix_ms(),
                                run.monotonic_us(), run.values(position)});
    }
  }
}

void OpenPartition::Add(const HostSchema& schema, const v1::Batch& batch) {
  const std::lock_guard lock(mutex_);
  hosts_.try_emplace(schema.host_id(), pages_).first->second.Add(schema, batch);
}

HostBuffer::Variety OpenPartition::VarietyOf(const std::string& host_id) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(host_id);
  return host == hosts_.end() ? HostBuffer::Variety() : host->second.variety();
}

void OpenPartition::Read(const std::string& host_id, Selector& selector,
                         HostHistory& history) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(host_id);
  if (host != hosts_.end()) host->second.Read(selector, history);
}

std::vector<std::pair<std::string, const HostBuffer*>> OpenPartition::Hosts()
    const {
  std::vector<std::pair<std::string, const HostBuffer*>> hosts;
  hosts.reserve(hosts_.size());
  for (const auto& [id, host] : hosts_) hosts.emplace_back(id, &host);
  std::ranges::sort(hosts);
  return hosts;
}

}  // namespace rdmascope
