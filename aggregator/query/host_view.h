#ifndef RDMASCOPE_AGGREGATOR_QUERY_HOST_VIEW_H_
#define RDMASCOPE_AGGREGATOR_QUERY_HOST_VIEW_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "aggregator/query/request.h"
#include "aggregator/query/series.h"
#include "aggregator/store/history.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

// How far before a window a scan starts, to find the reading before its first.
// It exceeds the longest wait that is not a gap.
inline constexpr int64_t kLookbackMs = 15 * 60'000;

inline TimeRange ScanRange(Window window) {
  return {window.start - kLookbackMs, window.end};
}

inline bool FiltersDevices(const v1::Filter& filter) {
  return !filter.devices().empty() || !filter.drivers().empty() ||
         !filter.ports().empty();
}

inline bool FiltersOwners(const v1::Filter& filter) {
  return !filter.tenants().empty() || !filter.jobs().empty();
}

bool WantsOwner(const v1::Filter& filter, const std::string& tenant,
                const std::string& job);

// One host's history as seen from the end of a window, through a filter.
class HostView {
 public:
  // The arguments must outlive this.
  HostView(const HostHistory& history, Window window, const v1::Filter& filter);
  HostView(const HostView&) = delete;
  HostView& operator=(const HostView&) = delete;

  // A cheap test that no host for which Asked() holds will fail.
  static bool MayBeAsked(const HostLife& life, Window window,
                         const v1::Filter& filter);

  // Whether the host matches the filter and was in the fleet during the window.
  // Tenants and jobs play no part: a silent host might have had any.
  bool Asked() const;

  const HostHistory& history() const { return history_; }
  const v1::Filter& filter() const { return filter_; }
  Window window() const { return window_; }
  TimeRange range() const { return ScanRange(window_); }
  const std::vector<Series>& series() const {
    if (!series_) series_ = Series::Of(history_);
    return *series_;
  }
  // Whether series() has any in this scope. It spares sorting them.
  bool HasScope(absl::string_view scope) const;

  // As of its last batch up to the window's end.
  const Inventory& inventory() const { return *last_.inventory; }
  const v1::Host& host() const { return *inventory().host; }
  v1::Farewell farewell() const { return last_.farewell; }
  std::optional<UnixMs> last_report() const { return last_report_; }
  v1::HostState state() const;

  // Whether a batch of its speaks for some of the window.
  bool Reported() const { return !in_window_.empty(); }
  // Whether batches were due at the window's end and did not come.
  bool FellSilent() const;

  // The stretches that speak for the window, by their start.
  const std::vector<const Presence*>& presence() const { return in_window_; }

  // Those before the window too.
  const std::vector<const Presence*>& stretches() const { return stretches_; }

  // Whether it missed part of the window, after `horizon`, and came back.
  bool HasGap(UnixMs horizon) const;

  // A device that the filter wants, that it had in the window and no longer
  // has.
  const v1::Device* LostDevice() const;

  // Whether two boots reported at once, as two machines with one id do.
  bool HasClone() const;

  // A device goes by its last name, so that a rename does not split it.
  const std::string& DeviceName(const std::string& device_id) const;
  const std::string& DeviceName(const v1::Device& device) const;

  // The filter's devices, drivers and ports. Port 0 stands for any of the
  // device's.
  bool Wants(const v1::Device& device, uint32_t port) const;
  // The filter's labels.
  bool WantsLabels(const v1::Host& host) const;
  // The filter's tenants and jobs.
  bool WantsOwner(const std::string& tenant, const std::string& job) const {
    return rdmascope::WantsOwner(filter_, tenant, job);
  }
  // The filter's instances.
  bool WantsInstance(const std::string& instance) const;

 private:
  struct DeviceNames {
    const std::string* last = nullptr;
    bool filter_has_one = false;
  };

  bool Matches(const Inventory& inventory) const;
  // Null if no inventory lists the device.
  const DeviceNames* NamesOf(const std::string& device_id) const;

  const HostHistory& history_;
  Window window_;
  const v1::Filter& filter_;
  mutable std::optional<std::vector<Series>> series_;
  std::vector<const Presence*> stretches_;  // By their start.
  std::vector<const Presence*> in_window_;
  Presence last_;
  std::optional<UnixMs> last_report_;
  // By id. Few questions need them, so they are gathered when one does.
  mutable absl::flat_hash_map<absl::string_view, DeviceNames> device_names_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_HOST_VIEW_H_
