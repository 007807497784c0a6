#include "tests/aggregator/storage/faulty_disk.h"

#include <filesystem>
#include <limits>
#include <map>
#include <mutex>
#include <string>

#include "rocksdb/env.h"
#include "rocksdb/file_system.h"

namespace rdmascope {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

struct FaultyDisk::State {
  struct File {
    uint64_t size = 0;
    uint64_t synced = 0;
    bool in_folder = false;
  };

  // Runs `operation` with the lock, unless the power is gone.
  template <typename Operation>
  IOStatus Do(const Operation& operation) {
    const std::lock_guard lock(mutex);
    if (operations_left == 0) return IOStatus::IOError("the power is cut");
    --operations_left;
    return operation();
  }

  // A test has one database on the disk, and so one folder.
  void SyncFolder() {
    for (auto& [path, file] : files) file->in_folder = true;
  }

  std::mutex mutex;
  int64_t operations_left = std::numeric_limits<int64_t>::max();
  uint64_t free_bytes = uint64_t{1} << 40;
  bool syncs_fail = false;
  // Those written since the power came on.
  std::map<std::string, std::shared_ptr<File>> files;
};

namespace {

using State = FaultyDisk::State;

class Writer final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  Writer(std::unique_ptr<FSWritableFile> real, State& disk,
         std::shared_ptr<State::File> file)
      : FSWritableFileOwnerWrapper(std::move(real)),
        disk_(disk),
        file_(std::move(file)) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    return disk_.Do([&] {
      const size_t fits = std::min<uint64_t>(data.size(), disk_.free_bytes);
      disk_.free_bytes -= fits;
      file_->size += fits;
      const IOStatus status =
          target()->Append({data.data(), fits}, options, debug);
      return fits == data.size() ? status
                                 : IOStatus::NoSpace("No space left on device");
    });
  }
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*checksum*/,
                  IODebugContext* debug) override {
    return Append(data, options, debug);
  }

  IOStatus Sync(const IOOptions& /*options*/,
                IODebugContext* /*debug*/) override {
    return disk_.Do([&] {
      if (disk_.syncs_fail) return IOStatus::IOError("the sync failed");
      file_->synced = file_->size;
      return IOStatus::OK();
    });
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Sync(options, debug);
  }

 private:
  State& disk_;
  const std::shared_ptr<State::File> file_;
};

class Folder final : public rocksdb::FSDirectory {
 public:
  explicit Folder(State& disk) : disk_(disk) {}

  IOStatus Fsync(const IOOptions& /*options*/,
                 IODebugContext* /*debug*/) override {
    return disk_.Do([&] {
      disk_.SyncFolder();
      return IOStatus::OK();
    });
  }
  IOStatus Close(const IOOptions& /*options*/,
                 IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

 private:
  State& disk_;
};

class Files final : public rocksdb::FileSystemWrapper {
 public:
  explicit Files(State& disk)
      : FileSystemWrapper(FileSystem::Default()), disk_(disk) {}

  const char* Name() const override { return "FaultyDisk"; }

  IOStatus NewWritableFile(const std::string& path,
                           const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* result,
                           IODebugContext* debug) override {
    return disk_.Do([&] {
      IOStatus status = target()->NewWritableFile(path, options, result, debug);
      if (status.ok()) {
        *result = std::make_unique<Writer>(
            std::move(*result), disk_,
            disk_.files[path] = std::make_shared<State::File>());
      }
      return status;
    });
  }

  IOStatus NewDirectory(const std::string& /*path*/,
                        const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* result,
                        IODebugContext* /*debug*/) override {
    *result = std::make_unique<Folder>(disk_);
    return IOStatus::OK();
  }

  // Renames and deletions reach the disk at once, and a rename after the names
  // made before it.
  IOStatus RenameFile(const std::string& from, const std::string& to,
                      const IOOptions& options,
                      IODebugContext* debug) override {
    return disk_.Do([&] {
      disk_.SyncFolder();
      if (const auto file = disk_.files.extract(from)) {
        disk_.files[to] = file.mapped();
      }
      return target()->RenameFile(from, to, options, debug);
    });
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    return disk_.Do([&] {
      disk_.files.erase(path);
      return target()->DeleteFile(path, options, debug);
    });
  }

  IOStatus GetFreeSpace(const std::string& /*path*/,
                        const IOOptions& /*options*/, uint64_t* bytes,
                        IODebugContext* /*debug*/) override {
    const std::lock_guard lock(disk_.mutex);
    *bytes = disk_.free_bytes;
    return IOStatus::OK();
  }

 private:
  State& disk_;
};

}  // namespace

FaultyDisk::FaultyDisk()
    : state_(std::make_shared<State>()),
      env_(rocksdb::NewCompositeEnv(std::make_shared<Files>(*state_))) {}

FaultyDisk::~FaultyDisk() = default;

void FaultyDisk::CutPowerAfter(int64_t operations) {
  const std::lock_guard lock(state_->mutex);
  state_->operations_left = operations;
}

void FaultyDisk::PowerOn(std::mt19937& random) {
  const std::lock_guard lock(state_->mutex);
  for (const auto& [path, file] : state_->files) {
    const uint64_t unsynced = file->size - file->synced;
    if (file->in_folder) {
      std::filesystem::resize_file(
          path, file->synced + (random() % 2 ? random() % (unsynced + 1) : 0));
    } else {
      std::filesystem::remove(path);
    }
  }
  const State fresh;
  state_->files.clear();
  state_->operations_left = fresh.operations_left;
  state_->free_bytes = fresh.free_bytes;
  state_->syncs_fail = false;
}

void FaultyDisk::FailSyncs() {
  const std::lock_guard lock(state_->mutex);
  state_->syncs_fail = true;
}

void FaultyDisk::SetFreeBytes(uint64_t bytes) {
  const std::lock_guard lock(state_->mutex);
  state_->free_bytes = bytes;
}

}  // namespace rdmascope
