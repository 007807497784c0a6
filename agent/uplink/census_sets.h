#ifndef RDMASCOPE_AGENT_UPLINK_CENSUS_SETS_H_
#define RDMASCOPE_AGENT_UPLINK_CENSUS_SETS_H_

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "agent/job_totals.h"
#include "agent/snapshot.h"

namespace rdmascope {

// One device's latest census as counter sets: its total, then each job's.
class CensusSets {
 public:
  struct Set {
    const char* scope;
    std::string tenant;
    std::string job;
    std::shared_ptr<const std::vector<std::string>> names;  // Not empty.
    std::vector<uint64_t> values;
  };

  // A job that held something in the last census and is not in this one gets a
  // last set of zeros, so that its series does not end on a stale count.
  void Update(const ResourceCensus& census);

  const std::vector<Set>& sets() const { return sets_; }

 private:
  std::vector<Set> sets_;
  std::set<JobKey> present_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_CENSUS_SETS_H_
