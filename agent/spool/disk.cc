#include "agent/spool/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/sources/os/files.h"
#include "agent/spool/record.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr int kOpenFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
constexpr mode_t kPrivate = 0600;

std::string FolderOf(const std::string& path) {
  return std::filesystem::path(path).parent_path();
}

absl::Status Failure(absl::string_view action, const std::string& path,
                     int error = errno) {
  return absl::ErrnoToStatus(
      error, absl::StrCat("cannot ", action, " in ", FolderOf(path)));
}

bool HasEnded(absl::string_view pid_text) {
  int pid = 0;
  return absl::SimpleAtoi(pid_text, &pid) &&
         absl::StrContains(ReadAttribute(absl::StrCat("/proc/", pid, "/stat")),
                           ") Z ");
}

}  // namespace

absl::Status Disk::MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(FolderOf(path), error);
  if (error) return Failure("make a folder", path, error.value());
  if (mkdir(path.c_str(), 0700) == 0) return Sync(FolderOf(path));
  return errno == EEXIST ? absl::OkStatus() : Failure("make a folder", path);
}

absl::Status Disk::Lock(const std::string& path) {
  struct stat held;
  if (fstat(lock_.get(), &held) == 0 && held.st_nlink > 0)
    return absl::OkStatus();
  UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | kOpenFlags, kPrivate));
  if (!file.valid()) {
    // A read-only disk may still have batches to send.
    const int error = errno;
    file = UniqueFd(open(path.c_str(), O_RDONLY | kOpenFlags));
    if (!file.valid()) return Failure("write", path, error);
  }
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Failure("take a lock", path);
    if (HasEnded(ReadAttribute(path))) {
      return absl::UnavailableError(
          absl::StrCat("an agent that has ended still holds ", path,
                       ", as one of its threads is stuck in the kernel"));
    }
    return absl::AbortedError(
        absl::StrCat("another agent is using --state_dir=", FolderOf(path),
                     "; stop it, or give each a folder of its own"));
  }
  const std::string pid = absl::StrFormat("%-10d\n", getpid());
  std::ignore = pwrite(file.get(), pid.data(), pid.size(), 0);
  lock_ = std::move(file);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Disk::File>> Disk::List(const std::string& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(folder));
  std::vector<File> files;
  for (const std::string& name : names) {
    const std::string path = absl::StrCat(folder, "/", name);
    struct stat file;
    if (lstat(path.c_str(), &file) != 0) return Failure("read", path);
    if (!S_ISREG(file.st_mode)) continue;
    files.push_back({name, static_cast<uint64_t>(file.st_size),
                     absl::TimeFromTimespec(file.st_mtim)});
  }
  return files;
}

absl::StatusOr<std::string> Disk::Read(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | kOpenFlags));
  if (!file.valid() && (errno == ENOENT || errno == ELOOP)) return "";
  struct stat facts;
  if (!file.valid() || fstat(file.get(), &facts) != 0)
    return Failure("read", path);
  if (!S_ISREG(facts.st_mode)) return "";

  constexpr size_t kBlock = 4096;
  std::string bytes(std::min<size_t>(facts.st_size, kMaxSpoolFileBytes), '\0');
  bool any_read = bytes.empty();
  int error = EIO;
  for (size_t at = 0; at < bytes.size();) {
    const ssize_t got = pread(file.get(), &bytes[at], bytes.size() - at,
                              static_cast<off_t>(at));
    if (got < 0) error = errno;
    any_read |= got > 0;
    at += got > 0 ? got : kBlock - at % kBlock;
  }
  if (!any_read) return Failure("read", path, error);
  return bytes;
}

absl::Status Disk::Append(const std::string& path, uint64_t size,
                          absl::string_view bytes) {
  const int create = size == 0 ? O_CREAT | O_EXCL : 0;
  const UniqueFd file(
      open(path.c_str(), O_WRONLY | O_APPEND | create | kOpenFlags, kPrivate));
  if (!file.valid()) return Failure("write", path);
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0) {
      const int error = errno;
      std::ignore = size == 0 ? Remove(path) : Truncate(path, size);
      return Failure("write", path, error);
    }
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status Disk::Sync(const std::string& path) {
  const UniqueFd file = OpenForReading(path);
  return file.valid() && fsync(file.get()) == 0 ? absl::OkStatus()
                                                : Failure("sync", path);
}

absl::Status Disk::Truncate(const std::string& path, uint64_t size) {
  return truncate(path.c_str(), static_cast<off_t>(size)) == 0
             ? absl::OkStatus()
             : Failure("write", path);
}

absl::Status Disk::Rename(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus()
                                                    : Failure("rename", from);
}

absl::Status Disk::Remove(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  return error ? Failure("write", path, error.value()) : absl::OkStatus();
}

absl::StatusOr<Disk::Space> Disk::SpaceAt(const std::string& path) {
  struct statvfs disk;
  if (statvfs(path.c_str(), &disk) != 0)
    return Failure("find the free space", path);
  return Space{disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize};
}

}  // namespace rdmascope
