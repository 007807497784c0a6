#include "aggregator/query/host_view.h"

#include <algorithm>
#include <utility>

#include "absl/base/attributes.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

static_assert(kLookbackMs > MaxGapMs(5 * 60'000) &&
              kMaxInterval <= absl::Minutes(5));

constexpr int64_t kRetireAfterMs = 24 * 3'600'000;

template <typename List, typename Value>
bool Has(const List& list, const Value& value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

// An empty list is no condition.
template <typename List, typename Value>
bool Allows(const List& list, const Value& value) {
  return list.empty() || Has(list, value);
}

bool LeftBy(const Presence& last, UnixMs time) {
  return last.time.last <= time &&
         (last.farewell == v1::FAREWELL_HOST_DEPARTING ||
          time - last.time.last > kRetireAfterMs);
}

}  // namespace

HostView::HostView(const HostHistory& history, Window window,
                   const v1::Filter& filter)
    : history_(history),
      window_(window),
      filter_(filter),
      last_(history.life.whole) {
  stretches_.reserve(history.presence.size());
  in_window_.reserve(history.presence.size());
  for (const Presence& stretch : history.presence) {
    stretches_.push_back(&stretch);
  }
  std::ranges::sort(stretches_, {}, [](const Presence* stretch) {
    return std::pair(stretch->time.first, stretch->time.last);
  });

  if (last_.time.last <= window.end) {
    last_report_ = last_.time.last;
  } else {
    last_.farewell = v1::FAREWELL_UNSPECIFIED;
  }
  for (const TimeRange& absence : history.life.absences) {
    if (absence.first <= window.end && window.end < absence.last) {
      last_report_ = last_.time.last = absence.first;
      last_.farewell = v1::FAREWELL_HOST_DEPARTING;
    }
  }
  for (const Presence* stretch : stretches_) {
    if (stretch->time.last > window.start) in_window_.push_back(stretch);
    const UnixMs reach = std::min(stretch->time.last, window.end);
    if (last_report_ > reach) continue;
    last_report_ = reach;
    last_ = *stretch;
    if (reach < stretch->time.last) last_.farewell = v1::FAREWELL_UNSPECIFIED;
  }

  if (in_window_.empty() && state() == v1::HOST_STATE_ACTIVE) {
    in_window_.push_back(&last_);  // The window is shorter than its interval.
  }
}

const HostView::DeviceNames* HostView::NamesOf(
    const std::string& device_id) const {
  if (device_names_.empty()) {
    device_names_.reserve(inventory().devices.size());
    const Inventory* noted = nullptr;
    const auto note = [&](const Inventory& listed) {
      if (std::exchange(noted, &listed) == &listed) return;
      for (const auto& device : listed.devices) {
        DeviceNames& names = device_names_[device->id()];
        names.last = &device->name();
        names.filter_has_one |= Has(filter_.devices(), device->name());
      }
    };
    for (const Presence* stretch : stretches_) note(*stretch->inventory);
    note(inventory());
  }
  const auto names = device_names_.find(device_id);
  return names == device_names_.end() ? nullptr : &names->second;
}

bool HostView::MayBeAsked(const HostLife& life, Window window,
                          const v1::Filter& filter) {
  return life.whole.time.first <= window.end &&
         !LeftBy(life.whole, window.start) &&
         (filter.hosts().empty() ||
          std::ranges::any_of(filter.hosts(), [&](const std::string& name) {
            return life.WasCalled(name);
          }));
}

bool HostView::Asked() const {
  if (last_report_ && LeftBy(last_, window_.start)) return false;
  return Matches(inventory()) ||
         std::ranges::any_of(in_window_, [&](const Presence* stretch) {
           return Matches(*stretch->inventory);
         });
}

bool HostView::Matches(const Inventory& inventory) const {
  const v1::Host& host = *inventory.host;
  return (Allows(filter_.hosts(), host.id()) ||
          Has(filter_.hosts(), host.name())) &&
         WantsLabels(host) &&
         (!FiltersDevices(filter_) ||
          std::ranges::any_of(inventory.devices, [&](const auto& device) {
            return Wants(*device, 0);
          }));
}

v1::HostState HostView::state() const {
  if (!last_report_) return v1::HOST_STATE_SILENT;
  const int64_t silence_ms = window_.end - *last_report_;
  if (farewell() == v1::FAREWELL_HOST_DEPARTING) return v1::HOST_STATE_DEPARTED;
  if (silence_ms > kRetireAfterMs) return v1::HOST_STATE_RETIRED;
  if (farewell() == v1::FAREWELL_HOST_REBOOTING) {
    return v1::HOST_STATE_MAINTENANCE;
  }
  return silence_ms > inventory().max_gap_ms() ? v1::HOST_STATE_SILENT
                                               : v1::HOST_STATE_ACTIVE;
}

bool HostView::FellSilent() const {
  return state() != v1::HOST_STATE_ACTIVE && state() != v1::HOST_STATE_DEPARTED;
}

bool HostView::HasGap(UnixMs horizon) const {
  // A gap that began before the window counts in full, as its increase is lost.
  UnixMs reach =
      std::max({range().first, horizon, history_.life.whole.time.first});
  for (const Presence* stretch : stretches_) {
    const bool back_from_absence =
        std::ranges::count(history_.life.absences, stretch->time.first,
                           &TimeRange::last) > 0;
    if (stretch->time.first > window_.start && !back_from_absence &&
        stretch->time.first - reach > stretch->inventory->max_gap_ms()) {
      return true;
    }
    reach = std::max(reach, stretch->time.last);
  }
  return false;
}

const v1::Device* HostView::LostDevice() const {
  for (const Presence* stretch : in_window_) {
    if (stretch->inventory == last_.inventory) continue;
    for (const auto& device : stretch->inventory->devices) {
      const auto same = [&](const auto& other) {
        return other->id() == device->id();
      };
      if (std::ranges::none_of(inventory().devices, same) &&
          Wants(*device, 0)) {
        return device.get();
      }
    }
  }
  return nullptr;
}

bool HostView::HasClone() const {
  const Presence* furthest = nullptr;
  for (const Presence* stretch : in_window_) {
    if (furthest != nullptr && stretch->time.first < furthest->time.last &&
        stretch->inventory->host->boot_id() !=
            furthest->inventory->host->boot_id()) {
      return true;
    }
    if (furthest == nullptr || stretch->time.last > furthest->time.last) {
      furthest = stretch;
    }
  }
  return false;
}

const std::string& HostView::DeviceName(
    const std::string& device_id ABSL_ATTRIBUTE_LIFETIME_BOUND) const {
  const DeviceNames* names = NamesOf(device_id);
  return names == nullptr ? device_id : *names->last;
}

const std::string& HostView::DeviceName(const v1::Device& device) const {
  const bool is_latest = std::ranges::any_of(
      inventory().devices,
      [&](const auto& listed) { return listed.get() == &device; });
  return is_latest ? device.name() : DeviceName(device.id());
}

bool HostView::HasScope(absl::string_view scope) const {
  const v1::Layout* asked = nullptr;
  return std::ranges::any_of(history_.chunks, [&](const Chunk& chunk) {
    const v1::Layout* layout = chunk.track->layout.get();
    return std::exchange(asked, layout) != layout && layout->scope() == scope;
  });
}

bool HostView::Wants(const v1::Device& device, uint32_t port) const {
  if (!FiltersDevices(filter_)) return true;
  const DeviceNames* names = NamesOf(device.id());
  const bool named = Allows(filter_.devices(), device.id()) ||
                     (names != nullptr && names->filter_has_one);
  const bool has_port =
      Allows(filter_.ports(), port) ||
      (port == 0 &&
       std::ranges::any_of(device.ports(), [&](const v1::Port& listed) {
         return Has(filter_.ports(), listed.number());
       }));
  return named && has_port && Allows(filter_.drivers(), device.driver());
}

bool HostView::WantsLabels(const v1::Host& host) const {
  return filter_.labels().empty() ||
         std::all_of(filter_.labels().begin(), filter_.labels().end(),
                     [&](const auto& want) {
                       const auto label = host.labels().find(want.first);
                       return label != host.labels().end() &&
                              label->second == want.second;
                     });
}

bool WantsOwner(const v1::Filter& filter, const std::string& tenant,
                const std::string& job) {
  return Allows(filter.tenants(), tenant) && Allows(filter.jobs(), job);
}

bool HostView::WantsInstance(const std::string& instance) const {
  return Allows(filter_.instances(), instance);
}

}  // namespace rdmascope
