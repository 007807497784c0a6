#ifndef RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_
#define RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_

#include <functional>
#include <string>

#include "absl/strings/string_view.h"
#include "aggregator/store/history.h"

namespace rdmascope {

// The host ids from `first` up to but excluding `end`, if that is not empty.
struct HostSpan {
  static HostSpan Only(const std::string& id) { return {id, id + '\0'}; }

  std::string first;
  std::string end;
};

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
  // If set, a host whose spell of this kind contains `time` is passed over.
  TimeRange Calm::* unless_calm = nullptr;
  HostSpan hosts;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_
