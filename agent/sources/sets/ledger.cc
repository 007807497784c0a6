// The file has the boot id on its first line, and then one claim a line:
//
//   GUID DEVICE_INDEX PORT auto MASK
//   GUID DEVICE_INDEX PORT qp NUMBER [COUNTER]
//   GUID DEVICE_INDEX PORT optional NAME
//
// It is replaced whole, and not synced: what loses the page cache also resets
// the devices.

#include "agent/sources/sets/ledger.h"

#include <sys/file.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sources/os/files.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// A line that makes no sense claims nothing.
void ParseClaim(const std::string& line,
                std::map<Ledger::Key, Claims>& claims) {
  std::istringstream words(line);
  Ledger::Key key;
  std::string kind;
  words >> std::quoted(key.node_guid) >> key.device_index >> key.port >> kind;
  uint32_t number = 0;
  std::string name;
  if (kind == "auto" && words >> number) {
    claims[key].auto_mask = number;
  } else if (kind == "qp" && words >> number) {
    std::optional<uint32_t>& counter = claims[key].bindings[number];
    if (words >> number) counter = number;
  } else if (kind == "optional" && words >> name) {
    claims[key].optional.insert(name);
  }
}

void PrintClaims(const Ledger::Key& key, const Claims& claims,
                 std::ostream& out) {
  const auto line = [&]() -> std::ostream& {
    return out << std::quoted(key.node_guid) << ' ' << key.device_index << ' '
               << key.port << ' ';
  };
  if (claims.auto_mask != 0) line() << "auto " << claims.auto_mask << '\n';
  for (const auto& [qp, counter] : claims.bindings) {
    line() << "qp " << qp << (counter ? absl::StrCat(" ", *counter) : "")
           << '\n';
  }
  for (const std::string& name : claims.optional) {
    line() << "optional " << name << '\n';
  }
}

}  // namespace

Ledger::Ledger(const std::string& state_dir, std::string boot_id)
    : folder_(state_dir),
      path_(state_dir.empty() ? "" : state_dir + "/device_settings"),
      boot_id_(std::move(boot_id)) {
  Load();
}

absl::Status Ledger::Acquire() {
  const std::lock_guard lock(mutex_);
  if (folder_.empty() || folder_lock_.valid()) return absl::OkStatus();
  UniqueFd folder = OpenForReading(folder_);
  if (!folder.valid() || flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    const int error = errno;
    if (error != EWOULDBLOCK) {
      return absl::ErrnoToStatus(error, "cannot record changes in " + folder_);
    }
    return absl::UnavailableError(
        absl::StrCat("another agent is using --state_dir=", folder_,
                     ", so this one leaves counter settings alone"));
  }
  folder_lock_ = std::move(folder);
  Load();  // The last holder may have changed it.
  return absl::OkStatus();
}

void Ledger::Load() {
  claims_.clear();
  std::ifstream file(path_);
  std::string line;
  if (!std::getline(file, line) || line != boot_id_ || line.empty()) return;
  while (std::getline(file, line)) ParseClaim(line, claims_);
}

std::vector<Ledger::Key> Ledger::Keys() const {
  const std::lock_guard lock(mutex_);
  std::vector<Key> keys;
  keys.reserve(claims_.size());
  for (const auto& [key, claims] : claims_) keys.push_back(key);
  return keys;
}

Claims Ledger::Get(const Key& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = claims_.find(key);
  return found == claims_.end() ? Claims() : found->second;
}

absl::Status Ledger::Put(const Key& key, const Claims& claims) {
  if (claims == Claims() && Get(key) == claims) return absl::OkStatus();
  RETURN_IF_ERROR(Acquire());
  const std::lock_guard lock(mutex_);
  std::map<Key, Claims> next = claims_;
  next[key] = claims;
  if (claims == Claims()) next.erase(key);
  if (next == claims_) return absl::OkStatus();
  RETURN_IF_ERROR(Save(next));
  claims_ = std::move(next);
  return absl::OkStatus();
}

absl::Status Ledger::Save(const std::map<Key, Claims>& claims) const {
  if (path_.empty()) return absl::OkStatus();
  if (claims.empty()) {
    if (std::remove(path_.c_str()) == 0 || errno == ENOENT)
      return absl::OkStatus();
    return absl::ErrnoToStatus(errno, "cannot remove " + path_);
  }
  const std::string draft = path_ + ".new";
  std::ofstream file(draft);
  file << boot_id_ << '\n';
  for (const auto& [key, each] : claims) PrintClaims(key, each, file);
  file.close();
  if (file && std::rename(draft.c_str(), path_.c_str()) == 0) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno == 0 ? EIO : errno,
                             "cannot record the change in " + path_);
}

}  // namespace rdmascope
