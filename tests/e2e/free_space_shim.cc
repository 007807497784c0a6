// Preloaded into an aggregator. Its disks have as many MiB free as the file
// that $FREE_SPACE_FILE names has bytes.

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int statvfs(const char* /*path*/, struct statvfs* disk) noexcept {
  struct stat file{};
  if (stat(std::getenv("FREE_SPACE_FILE"), &file) != 0) return -1;
  *disk = {};
  disk->f_bsize = disk->f_frsize = 1 << 20;
  disk->f_bfree = disk->f_bavail = file.st_size;
  return 0;
}
