#ifndef RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_
#define RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "aggregator/store/history.h"

namespace rdmascope {

// What a scan reads. It always gets the hosts' presence.
struct Selection {
  TimeRange time;
  // Unset: every host.
  std::function<bool(const HostLife&)> wants_host;
  // Unset: no counter.
  std::function<bool(absl::string_view driver, absl::string_view scope,
                     absl::string_view name)>
      wants_counter;
  bool wants_processes = false;
};

// Applies a selection to tracks, asking once for each driver and layout.
class Selector {
 public:
  // `selection` must outlive this.
  explicit Selector(const Selection& selection) : selection_(selection) {}

  const Selection& selection() const { return selection_; }

  // The wanted counters' positions in the track's layout.
  const std::vector<int>& Positions(const Track& track) {
    auto& by_driver = positions_[track.layout];
    const auto [entry, is_new] = by_driver.try_emplace(track.device->driver());
    if (is_new && selection_.wants_counter) {
      for (int i = 0; i < track.layout->names_size(); ++i) {
        if (selection_.wants_counter(entry->first, track.layout->scope(),
                                     track.layout->names(i))) {
          entry->second.push_back(i);
        }
      }
    }
    return entry->second;
  }

 private:
  const Selection& selection_;
  std::map<std::shared_ptr<const v1::Layout>,
           std::map<std::string, std::vector<int>>>
      positions_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_
