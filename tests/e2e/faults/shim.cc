// Preloaded into the programs of the fault test. It journals their syncs, and
// makes up an agent's counters. Its settings are in the environment:
//
//   FAULT_JOURNAL        The folder of sync_journal.h.
//   FAULT_IGNORED_SYNCS  Syncs of paths that end so do nothing.
//   FAULT_RUN            GeneratedTick::run.
//   FAULT_TICKS          A file that grows by a byte with each tick.

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "common/unique_fd.h"
#include "tests/e2e/faults/generated.h"
#include "tests/e2e/faults/sync_journal.h"

namespace rdmascope {
namespace {

int Sync(int fd) {
  // As on a disk, there is time for a kill between a write and its sync.
  usleep(3000);
  const std::string path = "/proc/self/fd/" + std::to_string(fd);
  const char* ignored = std::getenv("FAULT_IGNORED_SYNCS");
  if (ignored == nullptr ||
      !std::filesystem::read_symlink(path).string().ends_with(ignored)) {
    NoteSynced(std::getenv("FAULT_JOURNAL"), path);
  }
  return 0;
}

uint64_t NextValue(int counter) {
  static std::atomic<uint64_t> reads[kMaxGeneratedCounters];
  if (counter == 0) {
    const UniqueFd ticks(
        open(std::getenv("FAULT_TICKS"), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (write(ticks.get(), ".", 1) != 1) std::abort();
  }
  return GeneratedValue(
      {std::stoull(std::getenv("FAULT_RUN")), ++reads[counter]}, counter);
}

ssize_t Read(int fd, char* buffer, size_t size, off_t offset) {
  static const auto real =
      reinterpret_cast<decltype(&pread)>(dlsym(RTLD_NEXT, "pread"));
  const ssize_t got = real(fd, buffer, size, offset);
  if (got <= 0 || got > 32) return got;
  const std::string text(buffer, got);
  if (!text.starts_with(kGeneratedMark)) return got;
  const int counter = std::stoi(text.substr(sizeof kGeneratedMark - 1));
  return std::snprintf(buffer, size, "%s\n",
                       std::to_string(NextValue(counter)).c_str());
}

}  // namespace
}  // namespace rdmascope

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int fd) { return rdmascope::Sync(fd); }
extern "C" int fdatasync(int fd) { return rdmascope::Sync(fd); }
extern "C" ssize_t pread(int fd, void* buffer, size_t size, off_t offset) {
  return rdmascope::Read(fd, static_cast<char*>(buffer), size, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
