#include "agent/tenants/cgroup_paths.h"

#include <sys/stat.h>

#include <filesystem>
#include <vector>

namespace rdmascope {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kMemory = absl::Minutes(10);

}  // namespace

std::optional<std::string> CgroupPaths::Find(uint64_t id, absl::Duration now) {
  if (!entries_.contains(id) && now > last_walk_) Walk(now);
  // An id is never reused, so one that is not there is not looked for again.
  Entry& entry = entries_[id];
  entry.last_seen = now;
  return entry.path;
}

void CgroupPaths::Walk(absl::Duration now) {
  last_walk_ = now;
  std::error_code error;
  // Beside cgroup v1, systemd mounts v2 in "unified". Without either, a folder
  // of v1 could pass for the cgroup with the same number.
  std::string top = root_;
  if (!fs::exists(top + "/cgroup.controllers", error)) top += "/unified";
  for (std::vector<std::string> left = {""}; !left.empty();) {
    const std::string path = std::move(left.back());
    left.pop_back();
    struct stat folder;
    if (stat((top + path).c_str(), &folder) != 0) continue;
    entries_[folder.st_ino] = {path.empty() ? "/" : path, now};
    for (fs::directory_iterator entry(top + path, error), end;
         !error && entry != end; entry.increment(error)) {
      if (entry->is_directory(error)) {
        left.push_back(path + "/" + entry->path().filename().string());
      }
    }
  }
  std::erase_if(entries_, [&](const auto& entry) {
    return now - entry.second.last_seen > kMemory;
  });
}

}  // namespace rdmascope
