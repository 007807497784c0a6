#include "tests/e2e/faults/sync_journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <optional>

#include "common/unique_fd.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;

// The link keeps the file for a folder that goes back to an earlier state, and
// its inode from being used again.
std::optional<struct stat> Keep(const std::string& journal,
                                const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat facts;
  if (fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode))
    return std::nullopt;
  const std::string from = "/proc/self/fd/" + std::to_string(file.get());
  const std::string to = journal + "/" + std::to_string(facts.st_ino);
  linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW);
  if (!fs::exists(to)) return std::nullopt;
  return facts;
}

}  // namespace

void NoteSynced(const std::string& journal, const std::string& path) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::string line;
  if (fs::is_directory(path)) {
    line = "folder " + fs::canonical(path).string();
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      if (const auto file = Keep(journal, entry.path())) {
        line += " " + entry.path().filename().string() + " " +
                std::to_string(file->st_ino);
      }
    }
  } else if (const auto file = Keep(journal, path)) {
    line = "file " + std::to_string(file->st_ino) + " " +
           std::to_string(file->st_size);
  }
  // A kill may leave half a line, which the next must not continue.
  line = "\n" + line + " .";
  const UniqueFd log(open((journal + "/log").c_str(),
                          O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (write(log.get(), line.data(), line.size()) < 0) std::abort();
}

}  // namespace rdmascope
