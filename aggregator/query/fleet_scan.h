#ifndef RDMASCOPE_AGGREGATOR_QUERY_FLEET_SCAN_H_
#define RDMASCOPE_AGGREGATOR_QUERY_FLEET_SCAN_H_

#include <functional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "aggregator/query/context.h"
#include "aggregator/query/coverage.h"
#include "aggregator/query/host_view.h"

namespace rdmascope {

// The pass over the fleet that every question makes, and that its coverage
// comes from.
class FleetScan {
 public:
  // The arguments must outlive this.
  FleetScan(const QueryContext& context, const v1::Filter& filter,
            Window window);

  // Visits each host that is asked, silent ones too, until an error.
  absl::Status Run(const Needs& needs,
                   const std::function<absl::Status(const HostView&)>& visit);

  CoverageBuilder& coverage() { return coverage_; }

  // The names of the labels of the hosts that Run() asked.
  const std::set<std::string>& labels_seen() const { return labels_seen_; }

 private:
  const QueryContext& context_;
  const v1::Filter& filter_;
  Window window_;
  CoverageBuilder coverage_;
  std::set<std::string> labels_seen_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_FLEET_SCAN_H_
