// What a process's cgroup says about who started it.

#ifndef RDMASCOPE_AGENT_TENANTS_CGROUP_H_
#define RDMASCOPE_AGENT_TENANTS_CGROUP_H_

#include <string>

#include "absl/strings/string_view.h"

namespace rdmascope {

struct Workload {
  // Workloads nest. Of those that a process is in, the first here counts.
  enum class Kind { kPod, kSlurmJob, kEcsTask, kContainer, kService, kNone };

  Kind kind = Kind::kNone;
  // The pod's UID, the job, task or short container id, or the unit.
  std::string id;
  // The job's owner, where the path has one.
  std::string uid;
  // The path that says so. For kNone, the longest.
  std::string cgroup;
};

// Takes the text of /proc/PID/cgroup, for cgroup v1, v2 or both.
Workload FindWorkload(absl::string_view cgroups);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_TENANTS_CGROUP_H_
