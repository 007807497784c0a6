#include "aggregator/query/device_users.h"

#include <algorithm>

#include "aggregator/query/tenant_history.h"
#include "aggregator/query/tenure.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

// The RDMA core holds a management QP on every port, in use or not.
constexpr char kCoreModule[] = "ib_core";

// Sorts and joins ranges, and notes their edges.
void Merge(std::vector<TimeRange>& ranges, std::vector<UnixMs>& changes) {
  std::ranges::sort(ranges, {}, &TimeRange::first);
  std::vector<TimeRange> merged;
  for (const TimeRange& range : ranges) {
    if (!merged.empty() && range.first <= merged.back().last + 1) {
      merged.back().last = std::max(merged.back().last, range.last);
    } else {
      merged.push_back(range);
    }
  }
  for (const TimeRange& range : merged) {
    changes.push_back(range.first);
    changes.push_back(range.last + 1);
  }
  ranges = std::move(merged);
}

bool Covers(const std::vector<TimeRange>& ranges, UnixMs time) {
  const auto range =
      std::ranges::lower_bound(ranges, time, {}, &TimeRange::last);
  return range != ranges.end() && range->first <= time;
}

}  // namespace

bool WantsAny(const v1::Filter& filter, const Users& users) {
  return !FiltersOwners(filter) ||
         std::ranges::any_of(users, [&](const User& user) {
           return WantsOwner(filter, user.tenant, user.job);
         });
}

Needs DeviceUsers::Required() {
  return {
      .counter =
          [](absl::string_view, absl::string_view scope,
             absl::string_view name) {
            return IsResourceScope(scope) && ShowsUse(name);
          },
      .scope =
          [](absl::string_view scope) { return scope == scope::kResources; }};
}

absl::StatusOr<DeviceUsers> DeviceUsers::Of(const HostView& view) {
  DeviceUsers users;
  for (const Series& series : view.series()) {
    const User user{series.set().tenant(), series.set().job()};
    if (!IsResourceScope(series.scope()) ||
        !(ShowsUse(series.name()) || series.name() == kCensusMark) ||
        user == User{kKernelTenant, kCoreModule}) {
      continue;
    }
    const bool census = series.scope() == scope::kDeviceResources;
    Timeline& timeline = users.devices_[series.device_id()];
    std::vector<TimeRange>& ranges =
        census ? timeline.observed : timeline.using_it[user];
    ASSIGN_OR_RETURN(const auto samples,
                     series.Read(view.range(), [&](const Chunk& chunk) {
                       return census || chunk.values.lowest() > 0 ||
                              chunk.values.highest() == 0;
                     }));
    for (size_t i = 0; i < samples.size(); ++i) {
      if (!census && samples[i].value == 0) continue;
      ranges.push_back(Hold(samples, i));
      if (samples[i].after_skip) ranges.back().first = samples[i - 1].time;
    }
  }
  for (auto& [id, timeline] : users.devices_) {
    Merge(timeline.observed, timeline.changes);
    for (auto& [user, ranges] : timeline.using_it) {
      Merge(ranges, timeline.changes);
    }
    std::ranges::sort(timeline.changes);
  }
  return users;
}

Track WholeDevice(std::shared_ptr<const v1::Host> host,
                  std::shared_ptr<const v1::Device> device) {
  static const auto* const kNoCounters = new auto(
      std::make_shared<const Meanings>("", std::make_shared<v1::Layout>()));
  return {std::move(host), std::move(device), *kNoCounters, {}};
}

Users DeviceUsers::At(const Track& track, UnixMs time) const {
  if (!track.set.tenant().empty()) {
    return {{track.set.tenant(), track.set.job()}};
  }
  Users users;
  bool observed = false;
  if (const auto device = devices_.find(track.device->id());
      device != devices_.end()) {
    observed = Covers(device->second.observed, time);
    for (const auto& [user, ranges] : device->second.using_it) {
      if (Covers(ranges, time)) users.insert(user);
    }
  }
  if (!users.empty()) return users;
  const v1::Assignment& assignment = track.device->assignment();
  if (!track.host->tenant().empty()) return {{track.host->tenant(), ""}};
  if (!assignment.tenant().empty()) {
    return {{assignment.tenant(), assignment.job()}};
  }
  return observed ? Users{} : Users{{kUnknownTenant, ""}};
}

Users DeviceUsers::During(const Track& track, Window window) const {
  Users users = At(track, window.end);
  for (const UnixMs change : Changes(track.device->id())) {
    if (window.Contains(change - 1)) users.merge(At(track, change - 1));
  }
  return users;
}

const std::vector<UnixMs>& DeviceUsers::Changes(
    const std::string& device_id) const {
  static const auto* const kNone = new std::vector<UnixMs>;
  const auto device = devices_.find(device_id);
  return device == devices_.end() ? *kNone : device->second.changes;
}

}  // namespace rdmascope
