#include "aggregator/query/tenure.h"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>
#include <vector>

#include "aggregator/query/budget.h"
#include "common/catalog/trace_scopes.h"

namespace rdmascope {
namespace {

constexpr UnixMs kForever = std::numeric_limits<UnixMs>::max() / 2;

// What a tenant held on a device at one census.
struct Held {
  UnixMs time = 0;
  enum Kind { kNothing, kObjects, kQueues } kind = kNothing;
  const Track* track = nullptr;
};

// The counters of one run share their times, which are decoded once.
class CensusReader {
 public:
  CensusReader(const std::string& tenant, UnixMs until)
      : tenant_(tenant), until_(until) {}

  absl::Status Add(const Chunk& chunk) {
    const Track& track = *chunk.track;
    const bool own = track.set.tenant() == tenant_;
    if (!own && track.layout->scope() != scope::kDeviceResources) {
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Budget::CheckWanted());
    std::vector<Held>& run =
        runs_[{&track, chunk.monotonic_us.first(), chunk.values.count()}];
    if (run.empty()) {
      column_.clear();
      RETURN_IF_ERROR(chunk.unix_ms.Decode(column_));
      for (const uint64_t time : column_) {
        run.push_back({static_cast<UnixMs>(time), Held::kNothing, &track});
      }
    }
    if (!own) return absl::OkStatus();
    const Held::Kind kind =
        ShowsUse(chunk.name()) ? Held::kQueues : Held::kObjects;
    column_.clear();
    RETURN_IF_ERROR(chunk.values.Decode(column_));
    for (size_t i = 0; i < run.size(); ++i) {
      if (column_[i] > 0) run[i].kind = std::max(run[i].kind, kind);
    }
    return absl::OkStatus();
  }

  // By device id: one for each census, in order.
  std::map<std::string, std::vector<Held>> Finish() const {
    std::map<std::string, std::vector<Held>> devices;
    for (const auto& [key, run] : runs_) {
      std::vector<Held>& all = devices[std::get<0>(key)->device->id()];
      std::ranges::copy_if(run, std::back_inserter(all),
                           [&](const Held& one) { return one.time <= until_; });
    }
    for (auto& [id, all] : devices) {
      std::ranges::sort(all, {}, [](const Held& one) {
        return std::pair(one.time, -one.kind);
      });
      all.erase(std::ranges::unique(all, {}, &Held::time).begin(), all.end());
    }
    return devices;
  }

 private:
  const std::string& tenant_;
  const UnixMs until_;
  std::map<std::tuple<const Track*, uint64_t, uint32_t>, std::vector<Held>>
      runs_;
  std::vector<uint64_t> column_;
};

// The first batch after `time` that begins a stretch: of another boot than
// `boot_id`, if that is given. `stretches` are by their start.
UnixMs NextStart(const std::vector<const Presence*>& stretches, UnixMs time,
                 absl::string_view boot_id = "") {
  const auto next = std::find_if(
      std::ranges::upper_bound(
          stretches, time, {},
          [](const Presence* stretch) { return stretch->time.first; }),
      stretches.end(), [&](const Presence* stretch) {
        return stretch->inventory->host->boot_id() != boot_id;
      });
  return next == stretches.end() ? kForever : (*next)->time.first;
}

void AddOwnership(const std::vector<const Presence*>& stretches,
                  const std::string& tenant, Tenure& tenure) {
  for (const Presence* stretch : stretches) {
    const Inventory& inventory = *stretch->inventory;
    const Window until_next{stretch->time.first - 1,
                            NextStart(stretches, stretch->time.last)};
    const bool owns_host = inventory.host->tenant() == tenant;
    if (owns_host) tenure.stay.Add(until_next);
    for (const auto& device : inventory.devices) {
      const std::string& assignee = device->assignment().tenant();
      if (assignee.empty() ? !owns_host : assignee != tenant) continue;
      tenure.stay.Add(until_next);
      tenure.use[device->id()].Add({until_next.start, until_next.end - 1});
    }
  }
}

void AddCensuses(const std::vector<const Presence*>& stretches,
                 const std::string& device_id, const std::vector<Held>& all,
                 Tenure& tenure) {
  for (size_t i = 0; i < all.size(); ++i) {
    const Held& held = all[i];
    if (held.kind == Held::kNothing) continue;
    const Held next = i + 1 < all.size() ? all[i + 1] : Held{kForever};
    const std::string& boot_id = held.track->host->boot_id();
    const bool same_boot =
        next.track != nullptr && next.track->host->boot_id() == boot_id;
    const UnixMs end =
        same_boot
            ? next.time
            : std::min(next.time, NextStart(stretches, held.time, boot_id));
    tenure.stay.Add({held.time - 1, end});
    TimeSet& use = tenure.use[device_id];
    if (held.kind != Held::kQueues) continue;
    // Unless it is seen again, the ports may soon have been another's.
    use.Add({held.time - 1,
             next.kind == Held::kQueues && end == next.time
                 ? end
                 : std::min(end - 1, held.time + held.track->max_gap_ms())});
  }
}

// A process can fail to connect, or come and go, between two censuses. Its
// counters may be listed for long after their last event.
absl::Status AddEvents(const std::vector<const Presence*>& stretches,
                       const Chunk& chunk, Tenure& tenure) {
  const Track& track = *chunk.track;
  const int64_t age_us =
      static_cast<int64_t>(chunk.monotonic_us.first()) - track.set.start_us();
  if (chunk.values.constant() &&
      (chunk.values.first() == 0 || age_us > 1000 * track.max_gap_ms())) {
    return absl::OkStatus();
  }
  std::vector<uint64_t> times;
  std::vector<uint64_t> values;
  RETURN_IF_ERROR(chunk.unix_ms.Decode(times));
  RETURN_IF_ERROR(chunk.values.Decode(values));
  const auto last = static_cast<UnixMs>(
      times[std::ranges::find(values, values.back()) - values.begin()]);
  tenure.stay.Add(
      {chunk.time().first - 1,
       std::min(last + track.max_gap_ms(), NextStart(stretches, last))});
  if (!track.device->id().empty()) tenure.use[track.device->id()];
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tenure> Tenure::Of(const HostHistory& history,
                                  const std::string& tenant, UnixMs until) {
  std::vector<const Presence*> stretches;
  stretches.reserve(history.presence.size());
  for (const Presence& stretch : history.presence) {
    stretches.push_back(&stretch);
  }
  std::ranges::sort(stretches, {},
                    [](const Presence* one) { return one->time.first; });
  Tenure tenure;
  AddOwnership(stretches, tenant, tenure);

  std::set<absl::string_view> counted;
  for (const Chunk& chunk : history.chunks) {
    const Track& track = *chunk.track;
    if (track.set.tenant() != tenant) continue;
    if (Reads(track.layout->scope())) {
      counted.insert(track.device->id());
    } else if (FindTraceScope(track.layout->scope()) != nullptr) {
      RETURN_IF_ERROR(AddEvents(stretches, chunk, tenure));
    }
  }
  CensusReader censuses(tenant, until);
  for (const Chunk& chunk : history.chunks) {
    if (Reads(chunk.track->layout->scope()) &&
        counted.contains(chunk.track->device->id())) {
      RETURN_IF_ERROR(censuses.Add(chunk));
    }
  }
  for (const auto& [device_id, all] : censuses.Finish()) {
    AddCensuses(stretches, device_id, all, tenure);
  }
  return tenure;
}

}  // namespace rdmascope
