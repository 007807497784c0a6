#ifndef RDMASCOPE_AGENT_SOURCES_BPF_PINS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_PINS_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/unique_fd.h"

namespace rdmascope {

// Whether the path is in bpffs, or would be once made.
bool InBpffs(const std::string& path);

// A folder in bpffs, where maps, programs and links outlive the agent. They are
// kept in groups, each of which is there whole or not at all. One process has
// the folder at a time, until it ends in any way.
class Pins {
 public:
  using Group = std::map<std::string, UniqueFd>;

  // Makes the folder and its parent if need be. Unavailable if another process
  // has it; FailedPrecondition if it would not be in bpffs.
  static absl::StatusOr<Pins> Lock(const std::string& folder);

  // Removes the folder if it exists, and its parent if that is left empty.
  // Fails as Lock() does.
  static absl::Status Remove(const std::string& folder);

  absl::StatusOr<std::vector<std::string>> ListGroups() const;
  absl::StatusOr<Group> Open(const std::string& group) const;
  // Takes descriptors by name. No name may have a dot.
  absl::Status Save(const std::string& group,
                    const std::map<std::string, int>& fds) const;
  absl::Status RemoveAllBut(const std::vector<std::string>& groups) const;

 private:
  Pins(std::string folder, UniqueFd lock)
      : folder_(std::move(folder)), lock_(std::move(lock)) {}

  std::string folder_;
  UniqueFd lock_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_PINS_H_
