#ifndef RDMASCOPE_AGGREGATOR_QUERY_FLEET_SCAN_H_
#define RDMASCOPE_AGGREGATOR_QUERY_FLEET_SCAN_H_

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "aggregator/query/context.h"
#include "aggregator/query/coverage.h"
#include "aggregator/query/history_scan.h"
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

  // As Run(), but the context's threads each take a span of the host ids, and
  // get their visitor from `visitor_of`. The parts are numbered in order.
  using Visitor =
      std::function<absl::Status(const HostView&, CoverageBuilder&)>;
  absl::Status RunInParts(
      const Needs& needs,
      const std::function<Visitor(size_t part)>& visitor_of);

  CoverageBuilder& coverage() { return coverage_; }

  // Run() warns if no host has this label of a group_by: a mistyped one would
  // otherwise pass for one large group.
  void ExpectLabel(const std::string& name) { labels_.insert(name); }

 private:
  Selection Select(const Needs& needs, const HostSpan& hosts) const;
  absl::Status RunOver(const std::vector<HostSpan>& spans, const Needs& needs,
                       const std::function<Visitor(size_t part)>& visitor_of);

  const QueryContext& context_;
  const v1::Filter& filter_;
  Window window_;
  CoverageBuilder coverage_;
  std::set<std::string> labels_;
};

// Reads more of the few hosts that a scan finds to be worth it.
class CloserLook {
 public:
  // `context` must outlive this.
  CloserLook(const QueryContext& context, Window window, const Needs& needs);

  // Visits the same host as `view`, through the same window and filter.
  absl::Status At(const HostView& view,
                  const std::function<absl::Status(const HostView&)>& visit);

 private:
  HostLookup hosts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_FLEET_SCAN_H_
