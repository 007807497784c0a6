#ifndef RDMASCOPE_AGENT_TENANTS_PROCESS_RESOLVER_H_
#define RDMASCOPE_AGENT_TENANTS_PROCESS_RESOLVER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/tenants/tenant_rules.h"
#include "agent/traced_owner.h"
#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

// Says whose a thread or process is, from local files alone. Thread-safe.
class ProcessResolver {
 public:
  struct Options {
    std::string proc_root = "/proc";
    std::string cgroup_root = "/sys/fs/cgroup";
    std::string pod_log_dir = "/var/log/pods";
    std::string passwd_file = "/etc/passwd";
    // If set, the boot time is kept here, so that start times stay the same
    // when the agent restarts after a step of the clock.
    std::string state_dir;
    // If set, the tenant of every process that no rule gives another.
    std::string host_tenant;
    TenantRules rules;
  };

  explicit ProcessResolver(Options options);
  ProcessResolver(const ProcessResolver&) = delete;
  ProcessResolver& operator=(const ProcessResolver&) = delete;
  ~ProcessResolver();

  // The process that the thread or process `id` belongs to. NotFound if it has
  // ended or is hidden. `monotonic_now` ages the caches.
  absl::StatusOr<v1::Process> Resolve(uint32_t id,
                                      absl::Duration monotonic_now);

  // The same for a process that the kernel recorded before `monotonic_now`. If
  // it has ended, it is whose it was when last asked about, else whose its
  // cgroup is, else kUnknownTenant's. All zeros are kKernelTenant.
  v1::Process ResolveTraced(const traced_owner& owner,
                            absl::Duration monotonic_now);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_TENANTS_PROCESS_RESOLVER_H_
