#ifndef RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_
#define RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_

#include <functional>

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

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_SELECTION_H_
