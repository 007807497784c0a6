#ifndef RDMASCOPE_AGENT_TENANTS_CGROUP_PATHS_H_
#define RDMASCOPE_AGENT_TENANTS_CGROUP_PATHS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"

namespace rdmascope {

// Finds a cgroup v2 by its id, which is its folder's inode number. Remembers
// those that have been removed for a while. Not thread-safe.
class CgroupPaths {
 public:
  // Where cgroups are mounted, as in /sys/fs/cgroup.
  explicit CgroupPaths(std::string root) : root_(std::move(root)) {}

  // Such as "/system.slice/a.service". The cgroup must have been made before
  // `now`: the tree is walked only if it was last walked before that.
  std::optional<std::string> Find(uint64_t id, absl::Duration now);

 private:
  struct Entry {
    std::optional<std::string> path;
    absl::Duration last_seen;
  };

  void Walk(absl::Duration now);

  std::string root_;
  std::map<uint64_t, Entry> entries_;
  absl::Duration last_walk_ = -absl::InfiniteDuration();
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_TENANTS_CGROUP_PATHS_H_
