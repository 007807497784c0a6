#include "aggregator/diagnosis/footprint.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "aggregator/query/device_users.h"
#include "aggregator/query/history_scan.h"
#include "aggregator/query/watch.h"

namespace rdmascope {
namespace {

// How long after its boot a new host may take to start its agent.
constexpr int64_t kStartsWithinMs = 10 * 60'000;

// For each stretch, until when its last batch is the latest word of the host.
std::vector<UnixMs> LastWordUntil(const HostView& view) {
  const std::vector<const Presence*>& stretches = view.stretches();
  std::vector<UnixMs> reach;  // Of each stretch and those before it.
  reach.reserve(stretches.size());
  for (const Presence* stretch : stretches) {
    reach.push_back(
        std::max(stretch->time.last, reach.empty() ? 0 : reach.back()));
  }
  std::vector<UnixMs> until;
  for (const Presence* stretch : stretches) {
    const UnixMs last = stretch->time.last;
    const auto next = std::ranges::upper_bound(
        stretches, last, {},
        [](const Presence* one) { return one->time.first; });
    const bool final_word = reach[next - stretches.begin() - 1] == last &&
                            stretch->farewell != v1::FAREWELL_HOST_DEPARTING;
    until.push_back(!final_word               ? last
                    : next == stretches.end() ? view.window().end
                                              : (*next)->time.first);
  }
  return until;
}

void AddUse(const v1::Device& device, Window time, Window window,
            Footprint& footprint) {
  time = {std::max(time.start, window.start), std::min(time.end, window.end)};
  if (time.length_ms() <= 0) return;
  footprint.devices[device.id()].Add(time);
  const auto [first, last] = footprint.ids.equal_range(device.name());
  if (std::none_of(first, last, [&](const auto& known) {
        return known.second == device.id();
      })) {
    footprint.ids.emplace(device.name(), device.id());
  }
}

void AddStretch(const HostView& view, const DeviceUsers& users,
                const Presence& stretch, UnixMs until, const Track& track,
                Footprint& footprint) {
  const std::vector<UnixMs>& changes = users.Changes(track.device->id());
  for (UnixMs from = stretch.time.first; from <= stretch.time.last;) {
    const auto change = std::ranges::upper_bound(changes, from);
    const bool is_last = change == changes.end() || *change > stretch.time.last;
    const UnixMs to = is_last ? until : *change;
    const Users there = users.At(track, from);
    if (WantsAny(view.filter(), there)) {
      // They came at some time since the reading before.
      AddUse(*track.device, {from - IntervalMs(*track.host), to}, view.window(),
             footprint);
    } else if (to > view.window().start && from <= view.window().end &&
               std::ranges::count(there, kUnknownTenant, &User::tenant) > 0) {
      footprint.may_be_more = true;
    }
    if (is_last) break;
    from = to;
  }
}

absl::StatusOr<Footprint> WhileReporting(const HostView& view) {
  Footprint footprint;
  ASSIGN_OR_RETURN(const DeviceUsers users, DeviceUsers::Of(view));
  const std::vector<UnixMs> until = LastWordUntil(view);
  for (size_t i = 0; i < until.size(); ++i) {
    const Presence& stretch = *view.stretches()[i];
    const Inventory& inventory = *stretch.inventory;
    if (!view.WantsLabels(*inventory.host)) continue;
    for (const auto& device : inventory.devices) {
      if (!view.Wants(*device, 0)) continue;
      AddStretch(view, users, stretch, until[i],
                 WholeDevice(inventory.host, device), footprint);
    }
  }
  return footprint;
}

// For a host that fell silent before all that the view has.
absl::StatusOr<Footprint> AtLastReport(const QueryContext& context,
                                       const HostView& view) {
  const Window last{*view.last_report() - 1, *view.last_report()};
  const Selection selection{.time = ScanRange(last),
                            .wants_host =
                                [&](const HostLife& life) {
                                  return life.host().id() == view.host().id();
                                },
                            .wants_counter = DeviceUsers::Required().counter};
  Footprint footprint{.may_be_more = true};
  RETURN_IF_ERROR(ScanHistory(context, selection, [&](const HostHistory& host) {
    if (host.presence.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(footprint,
                     WhileReporting(HostView(host, last, view.filter())));
    return absl::OkStatus();
  }));
  for (auto& [id, times] : footprint.devices) {
    times = {};
    times.Add(view.window());
  }
  return footprint;
}

// Whether the host was out of the fleet, or a tenant off it, from the window's
// start until `time`.
bool WasAwayUntil(const HostView& view, UnixMs time) {
  return std::ranges::any_of(
      view.history().life.absences, [&](const TimeRange& absence) {
        return absence.first <= view.window().start && absence.last == time;
      });
}

// Whether the host ran for some of the window before its first report ever.
absl::StatusOr<bool> RanUnobserved(const HostView& view) {
  const UnixMs first = view.history().life.whole.time.first;
  if (first - view.window().start <= view.inventory().max_gap_ms())
    return false;
  for (const Series& series : view.series()) {
    ASSIGN_OR_RETURN(
        const std::vector<Sample> samples,
        series.Read({first, first + view.inventory().max_gap_ms()}));
    if (samples.empty()) continue;
    const UnixMs boot = samples[0].time - samples[0].monotonic_us / 1000;
    return boot < view.window().start || first - boot > kStartsWithinMs;
  }
  return true;
}

}  // namespace

absl::StatusOr<Footprint> Footprint::Of(const QueryContext& context,
                                        const HostView& view) {
  const Window window = view.window();
  const bool unheard_at_first =
      view.history().life.whole.time.first < view.range().first &&
      (view.stretches().empty() ||
       (view.stretches().front()->time.first > window.start &&
        !WasAwayUntil(view, view.stretches().front()->time.first)));
  ASSIGN_OR_RETURN(Footprint footprint, WhileReporting(view));
  // An agent that cannot list the devices cannot list their users.
  footprint.may_be_more |= FiltersOwners(view.filter()) &&
                           view.inventory().devices.empty() &&
                           !Watch(view, "", scope::kStatus).blind().empty();
  // A use that the first report shows is taken to begin an interval before it.
  if (const UnixMs first = view.history().life.whole.time.first;
      !footprint.devices.empty() &&
      (!FiltersOwners(view.filter()) ||
       footprint.Span().start < first - IntervalMs(view.host()) / 2)) {
    ASSIGN_OR_RETURN(const bool unobserved, RanUnobserved(view));
    if (unobserved) footprint.unobserved_until = first;
  }
  if (!unheard_at_first) return footprint;
  if (!FiltersOwners(view.filter())) {
    for (const auto& device : view.inventory().devices) {
      if (view.Wants(*device, 0)) AddUse(*device, window, window, footprint);
    }
  } else if (view.stretches().empty() && view.last_report()) {
    return AtLastReport(context, view);
  } else {
    footprint.may_be_more = true;
  }
  return footprint;
}

Window Footprint::Span() const {
  TimeSet all;
  for (const auto& [id, times] : devices) all.Add(times);
  return {all.parts().front().start, all.parts().back().end};
}

bool Footprint::Uses(const std::string& device_name, Window time) const {
  return std::ranges::any_of(ids, [&](const auto& named) {
    return (device_name.empty() || named.first == device_name) &&
           devices.at(named.second).Overlaps(time);
  });
}

}  // namespace rdmascope
