// The input is the text of /proc/PID/cgroup.

#include "agent/tenants/cgroup.h"

#include "absl/strings/match.h"
#include "tests/fuzz/target.h"

namespace rdmascope::fuzz {

std::vector<std::string> Seeds() {
  const std::string container(64, 'a');
  return {
      "0::/system.slice/blockd.service\n",
      "0::/system.slice/docker-" + container + ".scope\n",
      "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod"
      "0a1b2c3d_0000_4000_8000_0123456789ab.slice/cri-containerd-" +
          container + ".scope\n",
      "4:rdma:/\n3:memory:/kubepods/pod0a1b2c3d-0000-4000-8000-0123456789ab/" +
          container + "\n",
      "5:cpuset:/slurm/uid_1000/job_42/step_0\n0::/\n",
      "0::/system.slice/slurmstepd.scope/job_42/step_0/user/task_0\n",
      "3:memory:/ecs/" + std::string(32, 'b') + "/" + container + "\n"};
}

bool Try(absl::string_view input) {
  const Workload workload = FindWorkload(input);
  Require(absl::StrContains(input, workload.cgroup) &&
              absl::StrContains(workload.cgroup, workload.uid),
          "the path and the owner come from the file");
  const bool found = workload.kind != Workload::Kind::kNone;
  Require(found != workload.id.empty(), "a workload has an id");
  return found;
}

}  // namespace rdmascope::fuzz
