// A census summed by tenant and job.

#ifndef RDMASCOPE_AGENT_JOB_TOTALS_H_
#define RDMASCOPE_AGENT_JOB_TOTALS_H_

#include <compare>
#include <map>
#include <string>

#include "agent/snapshot.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {

struct JobKey {
  std::string tenant;
  std::string job;
  auto operator<=>(const JobKey&) const = default;
};

// Never empty, as a set without a tenant would pass for the device's own.
inline std::string TenantOf(const Owner& owner) {
  return owner.process.tenant().empty() ? kUnknownTenant
                                        : owner.process.tenant();
}

inline std::map<JobKey, v1::ResourceCounts> JobTotals(
    const ResourceCensus& census) {
  std::map<JobKey, v1::ResourceCounts> totals;
  for (const Owner& owner : census.owners) {
    AddResourceCounts(owner.counts,
                      totals[{TenantOf(owner), owner.process.job()}]);
  }
  return totals;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_JOB_TOTALS_H_
