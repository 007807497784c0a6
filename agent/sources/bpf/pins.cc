#include "agent/sources/bpf/pins.h"

#include <bpf/bpf.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "agent/sources/os/files.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;

absl::Status Failure(int error, const char* verb, const std::string& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", verb, " ", path));
}

absl::Status MakeFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) {
    return absl::OkStatus();
  }
  return Failure(errno, "make", path);
}

absl::Status RemoveTree(const std::string& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return error ? Failure(error.value(), "remove", path) : absl::OkStatus();
}

}  // namespace

bool InBpffs(const std::string& path) {
  struct statfs mount;
  for (fs::path at = path; statfs(at.c_str(), &mount) != 0;
       at = at.parent_path()) {
    if (!at.has_relative_path()) return false;
  }
  return mount.f_type == BPF_FS_MAGIC;
}

absl::StatusOr<Pins> Pins::Lock(const std::string& folder) {
  const std::string parent = fs::path(folder).parent_path();
  if (!InBpffs(folder)) {
    return absl::FailedPreconditionError(
        absl::StrCat(parent, " is not in a mounted bpffs"));
  }
  RETURN_IF_ERROR(MakeFolder(parent));
  RETURN_IF_ERROR(MakeFolder(folder));
  UniqueFd lock = OpenForReading(folder);
  struct stat locked;
  if (!lock.valid() || fstat(lock.get(), &locked) != 0) {
    return Failure(errno, "open", folder);
  }
  // The last holder may have removed the folder before it let go.
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 ||
      locked.st_ino != InodeOf(folder)) {
    return absl::UnavailableError(
        absl::StrCat("another agent is using ", parent));
  }
  return Pins(folder, std::move(lock));
}

absl::Status Pins::Remove(const std::string& folder) {
  if (!Exists(folder)) {
    return errno == ENOENT ? absl::OkStatus() : Failure(errno, "open", folder);
  }
  ASSIGN_OR_RETURN(const Pins pins, Lock(folder));
  RETURN_IF_ERROR(RemoveTree(folder));
  rmdir(fs::path(folder).parent_path().c_str());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Pins::ListGroups() const {
  return ListDirectory(folder_);
}

absl::StatusOr<Pins::Group> Pins::Open(const std::string& group) const {
  const fs::path folder = fs::path(folder_) / group;
  ASSIGN_OR_RETURN(const auto names, ListDirectory(folder));
  Group fds;
  for (const std::string& name : names) {
    const int fd = bpf_obj_get((folder / name).c_str());
    if (fd < 0) return Failure(-fd, "open", folder / name);
    fds[name] = UniqueFd(fd);
  }
  return fds;
}

absl::Status Pins::Save(const std::string& group,
                        const std::map<std::string, int>& fds) const {
  const fs::path draft = fs::path(folder_) / "draft";
  const fs::path folder = fs::path(folder_) / group;
  RETURN_IF_ERROR(RemoveTree(draft));
  RETURN_IF_ERROR(MakeFolder(draft));
  for (const auto& [name, fd] : fds) {
    if (const int result = bpf_obj_pin(fd, (draft / name).c_str())) {
      RemoveTree(draft).IgnoreError();
      return Failure(-result, "pin", folder / name);
    }
  }
  RETURN_IF_ERROR(RemoveTree(folder));
  if (std::rename(draft.c_str(), folder.c_str()) == 0) return absl::OkStatus();
  return Failure(errno, "make", folder);
}

absl::Status Pins::RemoveAllBut(const std::vector<std::string>& groups) const {
  ASSIGN_OR_RETURN(const auto present, ListGroups());
  for (const std::string& group : present) {
    if (absl::c_linear_search(groups, group)) continue;
    RETURN_IF_ERROR(RemoveTree(fs::path(folder_) / group));
  }
  return absl::OkStatus();
}

}  // namespace rdmascope
