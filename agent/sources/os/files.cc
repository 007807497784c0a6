#include "agent/sources/os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"

namespace rdmascope {
namespace {

// File times are coarse: a second change this soon may leave the same time.
constexpr absl::Duration kFileTimeGranularity = absl::Seconds(1);

struct CloseDirectory {
  void operator()(DIR* directory) const { closedir(directory); }
};

}  // namespace

UniqueFd OpenForReading(const std::string& path) {
  return UniqueFd(
      open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

std::string ReadAttribute(const std::string& path) {
  const UniqueFd fd = OpenForReading(path);
  char text[512];
  const ssize_t size = fd.valid() ? read(fd.get(), text, sizeof(text)) : 0;
  if (size <= 0) return "";
  return std::string(absl::StripAsciiWhitespace(absl::string_view(text, size)));
}

std::string LinkName(const std::string& path) {
  char buffer[PATH_MAX];
  const ssize_t size = readlink(path.c_str(), buffer, sizeof(buffer));
  if (size <= 0) return "";
  const absl::string_view target(buffer, size);
  return std::string(target.substr(target.rfind('/') + 1));
}

absl::StatusOr<std::vector<std::string>> ListDirectory(
    const std::string& path) {
  const std::unique_ptr<DIR, CloseDirectory> directory(opendir(path.c_str()));
  if (directory == nullptr) return absl::ErrnoToStatus(errno, path);
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(directory.get());
    if (entry == nullptr) break;
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  if (errno != 0) return absl::ErrnoToStatus(errno, path);
  std::sort(names.begin(), names.end());
  return names;
}

// Not access(), which sets aside the capabilities of any user but root.
bool Exists(const std::string& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0;
}

uint64_t InodeOf(const std::string& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

bool IsSysfs(const std::string& path) {
  struct statfs status;
  return statfs(path.c_str(), &status) == 0 && status.f_type == SYSFS_MAGIC;
}

bool WatchedDirectory::Changed() {
  Stamp stamp;
  if (struct stat status; stat(path_.c_str(), &status) == 0) {
    stamp = {status.st_ino, status.st_nlink,
             absl::TimeFromTimespec(status.st_ctim)};
  }
  if (settled_ && stamp == stamp_) return false;
  stamp_ = stamp;
  settled_ =
      absl::AbsDuration(absl::Now() - stamp.change_time) > kFileTimeGranularity;
  return true;
}

}  // namespace rdmascope
