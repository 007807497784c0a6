#include "aggregator/store/database.h"

#include <cstdarg>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "aggregator/store/data_folder.h"
#include "aggregator/store/keys.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "rocksdb/cache.h"
#include "rocksdb/db.h"
#include "rocksdb/listener.h"
#include "rocksdb/sst_partitioner.h"
#include "rocksdb/table.h"
#include "rocksdb/utilities/checkpoint.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

rocksdb::Slice ToSlice(absl::string_view text) {
  return {text.data(), text.size()};
}

absl::string_view ToView(const rocksdb::Slice& slice) {
  return {slice.data(), slice.size()};
}

absl::Status ToStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  return status.IsCorruption() ? absl::DataLossError(status.ToString())
                               : absl::UnavailableError(status.ToString());
}

// RocksDB's own log file aborts the process when the disk is full.
class ErrorLog final : public rocksdb::Logger {
 public:
  ErrorLog() : Logger(rocksdb::ERROR_LEVEL) {}

  using Logger::Logv;
  void LogHeader(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(const char* format, va_list arguments) override {
    char text[512];
    std::vsnprintf(text, sizeof text, format, arguments);
    spdlog::error("RocksDB: {}", text);
  }
};

// RocksDB's own estimate for a range of keys is off by up to a block, which is
// all of a small fleet's partition.
class FlushMeter final : public rocksdb::EventListener {
 public:
  explicit FlushMeter(std::atomic<uint64_t>& bytes) : bytes_(bytes) {}

  void OnTableFileCreated(const rocksdb::TableFileCreationInfo& file) override {
    if (file.reason == rocksdb::TableFileCreationReason::kFlush &&
        file.cf_name == rocksdb::kDefaultColumnFamilyName) {
      bytes_ += file.file_size;
    }
  }

 private:
  std::atomic<uint64_t>& bytes_;
};

// Once RocksDB 7.8 has failed to begin a new write-ahead log, as on a full
// disk, another flush fails an assertion, which Debian's build leaves on.
class FlushGuard final : public rocksdb::EventListener {
 public:
  static absl::Status Check(rocksdb::DB& db) {
    for (const auto& listener : db.GetDBOptions().listeners) {
      const auto* guard = dynamic_cast<const FlushGuard*>(listener.get());
      if (guard != nullptr && guard->stuck_) {
        return absl::UnavailableError("a write-ahead log could not be begun");
      }
    }
    return absl::OkStatus();
  }

  void OnBackgroundError(rocksdb::BackgroundErrorReason reason,
                         rocksdb::Status* /*error*/) override {
    if (reason == rocksdb::BackgroundErrorReason::kMemTable) stuck_ = true;
  }

 private:
  std::atomic<bool> stuck_ = false;
};

// Ends a compaction's files where a block of history ends. They then overlap no
// others, so they sink through the levels without being written again.
class BlockCutter final : public rocksdb::SstPartitioner {
 public:
  class Factory final : public rocksdb::SstPartitionerFactory {
   public:
    const char* Name() const override { return "BlockCutter"; }
    std::unique_ptr<SstPartitioner> CreatePartitioner(
        const Context& /*context*/) const override {
      return std::make_unique<BlockCutter>();
    }
  };

  const char* Name() const override { return "BlockCutter"; }

  rocksdb::PartitionerResult ShouldPartition(
      const rocksdb::PartitionerRequest& request) override {
    return CanDoTrivialMove(*request.prev_user_key, *request.current_user_key)
               ? rocksdb::kNotRequired
               : rocksdb::kRequired;
  }

  bool CanDoTrivialMove(const rocksdb::Slice& first,
                        const rocksdb::Slice& last) override {
    return BlockOf(first) == BlockOf(last);
  }

 private:
  // -1 for a key that is not of sealed data.
  static UnixMs BlockOf(const rocksdb::Slice& key) {
    const std::optional<PartitionId> partition = keys::PartitionOf(ToView(key));
    return partition && key[0] == keys::kData ? partition->block : -1;
  }
};

// Those that this process may write.
struct OpenDatabases {
  static OpenDatabases& Get() {
    static auto& open = *new OpenDatabases;
    return open;
  }

  std::mutex mutex;
  std::set<rocksdb::DB*> all;
};

std::vector<rocksdb::ColumnFamilyDescriptor> Families() {
  rocksdb::BlockBasedTableOptions table;
  // Large blocks let zstd see that neighbouring hosts' manifests are alike.
  table.block_size = 64 << 10;
  // RocksDB would ask for it even where every block is cached. The kernel reads
  // ahead by itself.
  table.max_auto_readahead_size = 0;
  // Or memory would grow with history.
  table.cache_index_and_filter_blocks = true;
  table.block_cache = rocksdb::NewLRUCache(32 * kMiB, /*num_shard_bits=*/2);

  rocksdb::ColumnFamilyOptions data;
  data.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  data.write_buffer_size = 16 * kMiB;
  data.compression = rocksdb::kZSTD;
  data.compression_opts.level = 1;
  // A flush has keys from its block up to the hosts' records, so it overlaps
  // every later block in the first level, which is all written again.
  data.max_bytes_for_level_base = 16 * kMiB;
  data.sst_partitioner_factory = std::make_shared<BlockCutter::Factory>();

  // Entries are deleted within the hour, so compacting them is wasted work.
  rocksdb::ColumnFamilyOptions journal = data;
  journal.sst_partitioner_factory = nullptr;
  journal.write_buffer_size = 8 * kMiB;
  journal.compression = rocksdb::kNoCompression;
  journal.disable_auto_compactions = true;
  return {{rocksdb::kDefaultColumnFamilyName, data}, {"journal", journal}};
}

}  // namespace

Database::Changes::Changes(const Database& database)
    : database_(database), batch_(std::make_unique<rocksdb::WriteBatch>()) {}

Database::Changes::~Changes() = default;

// A batch with no size limit refuses only keys and values of 4 GiB.
void Database::Changes::Put(absl::string_view key, absl::string_view value) {
  batch_->Put(database_.FamilyOf(key), ToSlice(key), ToSlice(value));
}

void Database::Changes::Delete(absl::string_view key) {
  batch_->Delete(database_.FamilyOf(key), ToSlice(key));
}

void Database::Changes::DeleteRange(absl::string_view begin,
                                    absl::string_view end) {
  batch_->DeleteRange(database_.FamilyOf(begin), ToSlice(begin), ToSlice(end));
}

size_t Database::Changes::bytes() const { return batch_->GetDataSize(); }

Database::Cursor::Cursor(const Database& database, const Snapshot& snapshot) {
  rocksdb::ReadOptions options;
  options.snapshot = snapshot.get();
  iterator_.reset(database.db_->NewIterator(options, database.data_.get()));
}

Database::Cursor::~Cursor() = default;

absl::StatusOr<std::optional<absl::string_view>> Database::Cursor::Get(
    absl::string_view key) {
  const auto found = [&] {
    return iterator_->Valid() && ToView(iterator_->key()) == key;
  };
  if (iterator_->Valid() && ToView(iterator_->key()) < key) iterator_->Next();
  RETURN_IF_ERROR(ToStatus(iterator_->status()));
  if (!found()) iterator_->Seek(ToSlice(key));
  RETURN_IF_ERROR(ToStatus(iterator_->status()));
  if (!found()) return std::nullopt;
  return ToView(iterator_->value());
}

Database::Database() = default;

Database::~Database() {
  OpenDatabases& open = OpenDatabases::Get();
  const std::lock_guard lock(open.mutex);
  open.all.erase(db_.get());
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& dir,
                                                         rocksdb::Env* env) {
  RETURN_IF_ERROR(MakeFolder(dir));
  ASSIGN_OR_RETURN(auto database, Connect(dir, env, /*read_only=*/false));
  OpenDatabases& open = OpenDatabases::Get();
  const std::lock_guard lock(open.mutex);
  open.all.insert(database->db_.get());
  return database;
}

absl::StatusOr<std::unique_ptr<Database>> Database::OpenReadOnly(
    const std::string& dir) {
  return Connect(dir, nullptr, /*read_only=*/true);
}

absl::StatusOr<std::unique_ptr<Database>> Database::Connect(
    const std::string& dir, rocksdb::Env* env, bool read_only) {
  std::unique_ptr<Database> database(new Database);
  rocksdb::DBOptions options;
  options.listeners.push_back(
      std::make_shared<FlushMeter>(database->flushed_bytes_));
  options.listeners.push_back(std::make_shared<FlushGuard>());
  // What is in no log is of an unfinished seal or merge.
  options.avoid_flush_during_shutdown = true;
  if (env != nullptr) options.env = env;
  options.create_if_missing = !read_only;
  options.create_missing_column_families = !read_only;
  if (read_only) {
    options.wal_recovery_mode =
        rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  }
  options.max_total_wal_size = 128 * kMiB;
  options.max_open_files = 2000;
  options.allow_fallocate = false;
  options.advise_random_on_open = false;
  options.info_log = std::make_shared<ErrorLog>();
  options.stats_dump_period_sec = 0;

  rocksdb::DB* db = nullptr;
  std::vector<rocksdb::ColumnFamilyHandle*> families;
  const rocksdb::Status status =
      read_only ? rocksdb::DB::OpenForReadOnly(options, dir, Families(),
                                               &families, &db)
                : rocksdb::DB::Open(options, dir, Families(), &families, &db);
  if (!status.ok()) {
    const bool locked = absl::StrContains(status.ToString(), "/LOCK: ") &&
                        absl::StrContains(status.ToString(), "lock ");
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot open ", dir, locked ? ", as another aggregator has it" : "",
        ": ", status.ToString()));
  }
  database->db_.reset(db);
  database->data_.reset(families[0]);
  database->journal_.reset(families[1]);
  return database;
}

rocksdb::ColumnFamilyHandle* Database::FamilyOf(absl::string_view key) const {
  return key.front() == keys::kJournal ? journal_.get() : data_.get();
}

absl::Status Database::CheckFormat(absl::string_view version) {
  ASSIGN_OR_RETURN(const std::optional<std::string> stored,
                   Get(keys::kFormatVersion));
  if (stored == version) return absl::OkStatus();
  if (stored) {
    return absl::FailedPreconditionError(
        absl::StrCat("its format is version ", Quoted(*stored),
                     ", and this build reads version ", version));
  }
  Changes changes(*this);
  changes.Put(keys::kFormatVersion, version);
  return Write(changes, Durability::kSynced);
}

absl::Status Database::Write(Changes& changes, Durability durability) {
  rocksdb::WriteOptions options;
  options.sync = durability == Durability::kSynced;
  options.disableWAL = !options.sync;
  const rocksdb::Status status = db_->Write(options, changes.batch_.get());
  changes.batch_->Clear();
  return ToStatus(status);
}

absl::StatusOr<std::optional<std::string>> Database::Get(
    absl::string_view key) const {
  std::string value;
  const rocksdb::Status status =
      db_->Get({}, FamilyOf(key), ToSlice(key), &value);
  if (status.IsNotFound()) return std::nullopt;
  RETURN_IF_ERROR(ToStatus(status));
  return value;
}

absl::Status Database::ForEach(
    char first_byte,
    const std::function<absl::Status(absl::string_view, absl::string_view)>&
        visit) const {
  return ForRange(std::string(1, first_byte),
                  std::string(1, static_cast<char>(first_byte + 1)),
                  [&](absl::string_view key,
                      absl::string_view value) -> absl::StatusOr<bool> {
                    RETURN_IF_ERROR(visit(key, value));
                    return true;
                  });
}

absl::Status Database::ForRange(
    absl::string_view begin, absl::string_view end,
    const std::function<absl::StatusOr<bool>(absl::string_view,
                                             absl::string_view)>& visit) const {
  const rocksdb::Slice bound = ToSlice(end);
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> entry(
      db_->NewIterator(options, FamilyOf(begin)));
  for (entry->Seek(ToSlice(begin)); entry->Valid(); entry->Next()) {
    ASSIGN_OR_RETURN(const bool go_on,
                     visit(ToView(entry->key()), ToView(entry->value())));
    if (!go_on) break;
  }
  return ToStatus(entry->status());
}

Database::Snapshot Database::TakeSnapshot() const {
  return {db_->GetSnapshot(), [this](const rocksdb::Snapshot* snapshot) {
            db_->ReleaseSnapshot(snapshot);
          }};
}

absl::Status Database::Flush() {
  RETURN_IF_ERROR(FlushGuard::Check(*db_));
  return ToStatus(db_->Flush({}, data_.get()));
}

absl::Status Database::Reclaim(absl::string_view begin, absl::string_view end) {
  RETURN_IF_ERROR(FlushGuard::Check(*db_));
  const rocksdb::Slice first = ToSlice(begin);
  const rocksdb::Slice last = ToSlice(end);
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.bottommost_level_compaction =
      rocksdb::BottommostLevelCompaction::kForceOptimized;
  return ToStatus(db_->CompactRange(options, FamilyOf(begin), &first, &last));
}

absl::StatusOr<uint64_t> Database::FreeBytes() const {
  uint64_t bytes = 0;
  RETURN_IF_ERROR(
      ToStatus(db_->GetEnv()->GetFreeSpace(db_->GetName(), &bytes)));
  return bytes;
}

absl::Status Database::Checkpoint(const std::string& from,
                                  const std::string& to) {
  OpenDatabases& open = OpenDatabases::Get();
  const std::lock_guard lock(open.mutex);
  for (rocksdb::DB* db : open.all) {
    std::error_code error;
    if (!std::filesystem::equivalent(db->GetName(), from, error)) continue;
    RETURN_IF_ERROR(FlushGuard::Check(*db));
    rocksdb::Checkpoint* made = nullptr;
    RETURN_IF_ERROR(ToStatus(rocksdb::Checkpoint::Create(db, &made)));
    return ToStatus(
        std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(to));
  }
  return absl::NotFoundError(absl::StrCat(from, " is not an open database"));
}

absl::Status Database::VerifyChecksums() const {
  return ToStatus(db_->VerifyChecksum());
}

}  // namespace rdmascope
