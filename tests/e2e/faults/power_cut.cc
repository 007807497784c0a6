#include "tests/e2e/faults/power_cut.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "absl/strings/str_split.h"
#include "agent/sources/os/files.h"
#include "tests/e2e/faults/sync_journal.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;

struct Synced {
  explicit Synced(const std::string& journal) {
    const std::string log = FileContent(journal + "/log");
    for (const absl::string_view line : absl::StrSplit(log, '\n')) {
      const std::vector<std::string> words = absl::StrSplit(line, ' ');
      if (words.back() != ".") continue;
      if (words[0] == "file")
        sizes[std::stoull(words[1])] = std::stoull(words[2]);
      if (words[0] != "folder") continue;
      auto& names = folders[words[1]] = {};
      for (size_t i = 2; i + 2 < words.size(); i += 2)
        names[words[i]] = words[i + 1];
    }
  }

  std::map<uint64_t, uint64_t> sizes;  // By inode.
  // Inodes by path and name.
  std::map<std::string, std::map<std::string, std::string>> folders;
};

std::vector<fs::path> FilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

uint64_t Damage(const fs::path& file, uint64_t synced,
                std::mt19937_64* random) {
  const uint64_t size = fs::file_size(file);
  if (size <= synced) return 0;
  enum { kDrop, kTear, kHole, kKeep, kFates };
  const uint64_t fate =
      random == nullptr ? uint64_t{kDrop} : (*random)() % kFates;
  if (fate == kKeep) return 0;
  const uint64_t from =
      synced + (fate == kDrop ? 0 : (*random)() % (size - synced));
  // RocksDB takes a hole in its manifest for corruption. File systems that
  // write data before sizes, as ext4 and XFS do, leave none there.
  if (fate != kHole || file.filename().string().starts_with("MANIFEST")) {
    fs::resize_file(file, from);
    return size - from;
  }
  const std::string zeros(std::min<uint64_t>(512, size - from), '\0');
  std::fstream(file).seekp(static_cast<std::streamoff>(from)) << zeros;
  return zeros.size();
}

}  // namespace

VolatileFolder::VolatileFolder()
    : path_(fs::canonical(dir_.path()) / "data"),
      journal_(dir_.Path("journal")) {
  fs::create_directory(path_);
  fs::create_directory(journal_);
}

uint64_t VolatileFolder::SyncedBytes(const std::string& file) const {
  return Synced(journal_).sizes[InodeOf(file)];
}

uint64_t VolatileFolder::CutPower(std::mt19937_64* random) {
  Synced synced(journal_);
  std::vector<fs::path> folders = {path_};
  for (const auto& entry : fs::recursive_directory_iterator(path_)) {
    if (entry.is_directory()) folders.push_back(entry.path());
  }
  std::ranges::sort(folders);

  uint64_t lost = 0;
  for (const fs::path& folder : folders) {
    if (random == nullptr || (*random)() % 2 == 0) {
      for (const fs::path& file : FilesIn(folder)) fs::remove(file);
      for (const auto& [name, inode] : synced.folders[folder])
        fs::create_hard_link(fs::path(journal_) / inode, folder / name);
    }
    for (const fs::path& file : FilesIn(folder))
      lost += Damage(file, synced.sizes[InodeOf(file)], random);
  }

  // What is left is on the disk.
  fs::remove_all(journal_);
  fs::create_directory(journal_);
  for (const fs::path& folder : folders) {
    NoteSynced(journal_, folder);
    for (const fs::path& file : FilesIn(folder)) NoteSynced(journal_, file);
  }
  return lost;
}

}  // namespace rdmascope
