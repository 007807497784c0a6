// The aggregator's one seam to RocksDB.

#ifndef RDMASCOPE_AGGREGATOR_STORE_DATABASE_H_
#define RDMASCOPE_AGGREGATOR_STORE_DATABASE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
class Env;
class Iterator;
class Snapshot;
class WriteBatch;
}  // namespace rocksdb

namespace rdmascope {

// An ordered map on disk. Keys that start with 'J' are the journal's: large and
// short-lived, they go to a column family of their own. Thread-safe; it must
// outlive what it returns.
class Database {
 public:
  // Changes that are applied together or not at all.
  class Changes {
   public:
    explicit Changes(const Database& database);
    ~Changes();

    void Put(absl::string_view key, absl::string_view value);
    void Delete(absl::string_view key);
    // `end` is excluded.
    void DeleteRange(absl::string_view begin, absl::string_view end);

    size_t bytes() const;

   private:
    friend class Database;
    const Database& database_;
    std::unique_ptr<rocksdb::WriteBatch> batch_;
  };

  // The data as it was at one moment.
  using Snapshot = std::shared_ptr<const rocksdb::Snapshot>;

  // Reads single keys, cheaply if they ascend. Not for the journal.
  class Cursor {
   public:
    Cursor(const Database& database, const Snapshot& snapshot);
    ~Cursor();

    // The value is valid until the next call.
    absl::StatusOr<std::optional<absl::string_view>> Get(absl::string_view key);

   private:
    std::unique_ptr<rocksdb::Iterator> iterator_;
  };

  enum class Durability {
    kSynced,      // On disk before Write() returns.
    kAfterFlush,  // A crash before the next Flush() may lose any of it.
  };

  // Makes the folder and the database if need be.
  // `env` stands in for the operating system, if it is not null.
  static absl::StatusOr<std::unique_ptr<Database>> Open(
      const std::string& dir, rocksdb::Env* env = nullptr);
  // Changes no file. A damaged write-ahead log is an error, where Open() would
  // keep what comes before the damage.
  static absl::StatusOr<std::unique_ptr<Database>> OpenReadOnly(
      const std::string& dir);
  ~Database();

  // Marks a new database with `version`, and refuses one that has another.
  absl::Status CheckFormat(absl::string_view version);

  // Applies `changes` and empties them.
  absl::Status Write(Changes& changes, Durability durability);

  absl::StatusOr<std::optional<std::string>> Get(absl::string_view key) const;

  // Visits the keys that start with `first_byte`, in order, until an error.
  absl::Status ForEach(
      char first_byte,
      const std::function<absl::Status(absl::string_view key,
                                       absl::string_view value)>& visit) const;

  // Visits the keys from `begin` up to but excluding `end`, in order, until an
  // error or false.
  absl::Status ForRange(
      absl::string_view begin, absl::string_view end,
      const std::function<absl::StatusOr<bool>(
          absl::string_view key, absl::string_view value)>& visit) const;

  Snapshot TakeSnapshot() const;

  // Moves all that was written, but for the journal, into table files.
  absl::Status Flush();

  // The size of all such files made since opening.
  uint64_t flushed_bytes() const { return flushed_bytes_; }

  // Gives the space of a deleted range back to the file system.
  absl::Status Reclaim(absl::string_view begin, absl::string_view end);

  // On the database's file system.
  absl::StatusOr<uint64_t> FreeBytes() const;

  // Makes `to`, which must not exist, a database with what the one in `from`
  // has now. This process must have that open; it goes by its folder so that a
  // backup can leave none out. On one file system, they share table files.
  static absl::Status Checkpoint(const std::string& from,
                                 const std::string& to);

  // Reads every block of every table file.
  absl::Status VerifyChecksums() const;

 private:
  Database();

  static absl::StatusOr<std::unique_ptr<Database>> Connect(
      const std::string& dir, rocksdb::Env* env, bool read_only);

  rocksdb::ColumnFamilyHandle* FamilyOf(absl::string_view key) const;

  std::atomic<uint64_t> flushed_bytes_ = 0;
  // In this order, as the handles must go before the database does.
  std::unique_ptr<rocksdb::DB> db_;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> data_;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> journal_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_DATABASE_H_
