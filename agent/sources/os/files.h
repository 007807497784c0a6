// Files, links and directories, as sysfs uses them. Nothing here writes.

#ifndef RDMASCOPE_AGENT_SOURCES_OS_FILES_H_
#define RDMASCOPE_AGENT_SOURCES_OS_FILES_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/unique_fd.h"

namespace rdmascope {

// Never waits for a FIFO's writer. Leaves errno set if the result is not valid.
UniqueFd OpenForReading(const std::string& path);

// A small file without the white space around it. Empty if it is unreadable.
std::string ReadAttribute(const std::string& path);

// The last component of a link's target. Empty if `path` is not a link.
std::string LinkName(const std::string& path);

// Sorted, and without names that start with a dot.
absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path);

bool Exists(const std::string& path);

// Follows links. 0 if there is nothing at `path`.
uint64_t InodeOf(const std::string& path);

// Whether `path` is in a mounted sysfs, as opposed to a copy of one.
bool IsSysfs(const std::string& path);

// Tells with one stat() whether a directory needs to be listed again.
class WatchedDirectory {
 public:
  explicit WatchedDirectory(std::string path) : path_(std::move(path)) {}

  // Whether the directory, or an entry of it, may have been added, removed or
  // replaced since the last call. True the first time.
  bool Changed();

  const std::string& path() const { return path_; }

 private:
  struct Stamp {
    uint64_t inode = 0;
    // sysfs updates no times, but it does count subdirectories.
    uint64_t links = 0;
    absl::Time change_time;
    bool operator==(const Stamp&) const = default;
  };

  std::string path_;
  Stamp stamp_;
  bool settled_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_OS_FILES_H_
