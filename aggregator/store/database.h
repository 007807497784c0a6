// The store's one seam to RocksDB.

#ifndef RDMASCOPE_AGGREGATOR_STORE_DATABASE_H_
#define RDMASCOPE_AGGREGATOR_STORE_DATABASE_H_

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
class Iterator;
class Snapshot;
class WriteBatch;
}  // namespace rocksdb

namespace rdmascope {

// An ordered map on disk. Journal keys, which are large and short-lived, go to
// a column family of their own. Thread-safe; it must outlive what it returns.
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

  enum class Sync { kNo, kYes };

  // Makes the folder and the database if need be.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& dir);
  ~Database();

  // Applies `changes` and empties them. A sync also covers earlier writes.
  absl::Status Write(Changes& changes, Sync sync);

  absl::StatusOr<std::optional<std::string>> Get(absl::string_view key) const;

  // Visits the keys that start with `first_byte`, in order, until an error.
  absl::Status ForEach(
      char first_byte,
      const std::function<absl::Status(absl::string_view key,
                                       absl::string_view value)>& visit) const;

  Snapshot TakeSnapshot() const;

  // Moves all that was written into table files, where BytesIn() sees it.
  absl::Status Flush();

  // Gives the space of a deleted range back to the file system.
  absl::Status Reclaim(absl::string_view begin, absl::string_view end);

  // About how much of the table files holds a range.
  uint64_t BytesIn(absl::string_view begin, absl::string_view end) const;

 private:
  Database();

  rocksdb::ColumnFamilyHandle* FamilyOf(absl::string_view key) const;

  // Declared first, as the handles must go before it does.
  std::unique_ptr<rocksdb::DB> db_;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> data_;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> journal_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_DATABASE_H_
