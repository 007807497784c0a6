// What /proc says about a process. Only files that do not take the process's
// memory lock are read, so one that is stuck in a driver cannot hang us.

#ifndef RDMASCOPE_AGENT_TENANTS_PROCFS_H_
#define RDMASCOPE_AGENT_TENANTS_PROCFS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace rdmascope {

struct ProcEntry {
  uint32_t pid = 0;
  std::string uid;  // The real one.
  std::string command;
  absl::Duration start_after_boot;
  std::string cgroups;  // The whole file. Empty on a kernel without cgroups.
};

// The process that the thread or process `id` belongs to. NotFound if it has
// ended.
absl::StatusOr<ProcEntry> ReadProcEntry(const std::string& proc_root,
                                        uint32_t id);

// The kernel's figure moves when the clock is stepped. So, given a `state_dir`,
// the first one seen in each boot is kept there and returned ever after.
std::optional<absl::Time> ReadBootTime(const std::string& proc_root,
                                       const std::string& state_dir);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_TENANTS_PROCFS_H_
