#ifndef RDMASCOPE_AGGREGATOR_QUERY_TENURE_H_
#define RDMASCOPE_AGGREGATOR_QUERY_TENURE_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "aggregator/query/series.h"
#include "aggregator/query/time_set.h"

namespace rdmascope {

// Whether to hold objects of this type is to use a device's ports. CQs stand in
// where a driver cannot list its QPs.
inline bool ShowsUse(absl::string_view type) {
  return type == "qp" || type == "cq";
}

// Where and when one tenant was on one host.
struct Tenure {
  // Whether the history must have the counters of this scope.
  static bool Reads(absl::string_view scope) { return IsResourceScope(scope); }

  // By the readings up to `until`.
  static absl::StatusOr<Tenure> Of(const HostHistory& history,
                                   const std::string& tenant, UnixMs until);

  // While it held or owned anything, up to and including the batch that showed
  // it gone. So it lasts through a silence, and while the agent cannot see.
  TimeSet stay;
  // For each device on which it had anything, by id: while it held a QP or CQ
  // there, or owned the device or the host.
  std::map<std::string, TimeSet> use;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_TENURE_H_
