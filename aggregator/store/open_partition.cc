#include "aggregator/store/open_partition.h"

#include <algorithm>

#include "common/status_macros.h"

namespace rdmascope {

void HostBuffer::Add(const HostSchema& schema, const v1::Batch& batch) {
  AddPresence(schema, batch);
  processes_.Add(*schema.inventory, batch);

  const uint64_t* next = batch.values().data();
  for (int i = 0; i < batch.sets_size(); ++i) {
    const std::shared_ptr<const Track>& track = schema.tracks[batch.sets(i)];
    const std::span<const uint64_t> values(next, track->layout->names_size());
    next += values.size();
    const auto append_to = [&](uint32_t run) {
      return runs_[run].TryAppend(
          batch.unix_ms(), batch.monotonic_us() + batch.offsets_us(i), values);
    };
    auto& runs = runs_by_track_[track.get()];
    if (std::ranges::none_of(runs, append_to)) {
      runs.push_back(runs_.size());
      runs_.emplace_back(track);
      append_to(runs.back());
    }
  }
}

void HostBuffer::AddPresence(const HostSchema& schema, const v1::Batch& batch) {
  const UnixMs time = batch.unix_ms();
  for (auto stretch = presence_.rbegin(); stretch != presence_.rend();
       ++stretch) {
    if (stretch->inventory == schema.inventory &&
        stretch->farewell == v1::FAREWELL_UNSPECIFIED &&
        time >= stretch->time.last &&
        time - stretch->time.last <= schema.inventory->max_gap_ms()) {
      stretch->time.last = time;
      stretch->farewell = batch.farewell();
      return;
    }
  }
  presence_.push_back({schema.inventory, {time, time}, batch.farewell()});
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

absl::Status OpenPartition::Read(const std::string& host_id, Selector& selector,
                                 HostHistory& history) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(host_id);
  if (host == hosts_.end()) return absl::OkStatus();
  return host->second.Read(selector, history);
}

}  // namespace rdmascope
