#ifndef RDMASCOPE_AGENT_SPOOL_DISK_H_
#define RDMASCOPE_AGENT_SPOOL_DISK_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/unique_fd.h"

namespace rdmascope {

// All that the spool asks of the file system. Any call may block for ever.
// Tests override it to make the disk fail. Errors name the folder and not the
// file, so that their text lasts as long as their cause.
class Disk {
 public:
  struct File {
    std::string name;
    uint64_t bytes = 0;
    absl::Time modified;
  };
  struct Space {
    uint64_t total = 0;
    uint64_t free = 0;  // For a user other than root.
  };

  virtual ~Disk() = default;

  // With its parents. Only its owner may enter it.
  virtual absl::Status MakeFolder(const std::string& path);

  // Holds the file for as long as this lasts. Aborted if a running process
  // does.
  virtual absl::Status Lock(const std::string& path);

  // The regular files.
  virtual absl::StatusOr<std::vector<File>> List(const std::string& folder);

  // Up to kMaxSpoolFileBytes. What is missing or no regular file is empty. Bad
  // blocks read as zeros, unless all are bad.
  virtual absl::StatusOr<std::string> Read(const std::string& path);

  // Adds to a file that has `size` bytes, or makes it if that is 0. After an
  // error the file is as it was, if the disk allows.
  virtual absl::Status Append(const std::string& path, uint64_t size,
                              absl::string_view bytes);

  // Of a file or a folder.
  virtual absl::Status Sync(const std::string& path);

  virtual absl::Status Truncate(const std::string& path, uint64_t size);
  virtual absl::Status Rename(const std::string& from, const std::string& to);
  // With all that is in it. What is missing is no error.
  virtual absl::Status Remove(const std::string& path);
  virtual absl::StatusOr<Space> SpaceAt(const std::string& path);

 private:
  UniqueFd lock_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SPOOL_DISK_H_
