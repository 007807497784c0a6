#ifndef RDMASCOPE_TESTS_AGGREGATOR_STORAGE_FAULTY_DISK_H_
#define RDMASCOPE_TESTS_AGGREGATOR_STORAGE_FAULTY_DISK_H_

#include <cstdint>
#include <memory>
#include <random>

namespace rocksdb {
class Env;
}

namespace rdmascope {

// RocksDB's view of a real folder, on a disk that can lose power, fail syncs or
// fill. It must outlive the databases on it. Thread-safe.
class FaultyDisk {
 public:
  FaultyDisk();
  ~FaultyDisk();

  rocksdb::Env* env() const { return env_.get(); }

  // After this many more appends, syncs and changes to folders, all fail.
  void CutPowerAfter(int64_t operations);
  // Once its databases are closed: drops the files that no sync of their folder
  // covered, and some or all of each other file's unsynced end. The disk then
  // works again.
  void PowerOn(std::mt19937& random);

  void FailSyncs();
  // Appends beyond this fail as on a full disk.
  void SetFreeBytes(uint64_t bytes);

  struct State;

 private:
  std::shared_ptr<State> state_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_STORAGE_FAULTY_DISK_H_
