#ifndef RDMASCOPE_AGENT_SOURCES_RESOURCES_CGROUP_LIMITS_H_
#define RDMASCOPE_AGENT_SOURCES_RESOURCES_CGROUP_LIMITS_H_

#include <map>
#include <set>
#include <string>
#include <utility>

#include "agent/job_totals.h"
#include "agent/snapshot.h"
#include "agent/sources/source.h"

namespace rdmascope {

struct CgroupRoots {
  // Where cgroups are mounted. Empty to read no limits.
  std::string cgroups;
  std::string proc = "/proc";
};

// Reports the scope "cgroup" for one device: for each job, the rdma cgroup over
// any of its processes that has the least room for more objects.
class CgroupLimits {
 public:
  CgroupLimits(CgroupRoots roots, std::string device)
      : roots_(std::move(roots)), device_(std::move(device)) {}

  // Finds the cgroups that limit the census's owners.
  void Find(const ResourceCensus& census);

  // Reads those cgroups.
  void Read(DeviceReport& report) const;

 private:
  CgroupRoots roots_;
  std::string device_;
  std::map<JobKey, std::set<std::string>> folders_;
  bool some_are_hidden_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_RESOURCES_CGROUP_LIMITS_H_
