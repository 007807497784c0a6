// What the agent has changed on devices. The kernel does not say who made a
// setting, so this is how the agent tells its own from other programs'.

#ifndef RDMASCOPE_AGENT_SOURCES_SETS_LEDGER_H_
#define RDMASCOPE_AGENT_SOURCES_SETS_LEDGER_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/unique_fd.h"

namespace rdmascope {

// The settings of one port that the agent has made, or is about to make.
struct Claims {
  uint32_t auto_mask = 0;
  // By QP number, the counter that it is bound to, once the kernel has said.
  std::map<uint32_t, std::optional<uint32_t>> bindings;
  std::set<std::string> optional;

  bool operator==(const Claims&) const = default;
};

// Thread-safe.
class Ledger {
 public:
  // Names a port for as long as its device stays registered.
  struct Key {
    std::string node_guid;
    uint32_t device_index = 0;
    uint32_t port = 0;

    auto operator<=>(const Key&) const = default;
  };

  // Reads what was left in `state_dir` in this boot. With no `state_dir`,
  // nothing outlives the process.
  Ledger(const std::string& state_dir, std::string boot_id);

  // Takes `state_dir` for as long as the ledger lasts. Until then, the claims
  // may be a running agent's, and must not be undone. Unavailable while another
  // ledger has it; NotFound if there is no such folder.
  absl::Status Acquire();

  std::vector<Key> Keys() const;
  Claims Get(const Key& key) const;

  // Acquires the folder if need be. After an error, nothing has changed.
  absl::Status Put(const Key& key, const Claims& claims);

 private:
  void Load();
  absl::Status Save(const std::map<Key, Claims>& claims) const;

  const std::string folder_;
  const std::string path_;
  const std::string boot_id_;
  mutable std::mutex mutex_;
  UniqueFd folder_lock_;
  std::map<Key, Claims> claims_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SETS_LEDGER_H_
