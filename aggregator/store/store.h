#ifndef RDMASCOPE_AGGREGATOR_STORE_STORE_H_
#define RDMASCOPE_AGGREGATOR_STORE_STORE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/store/database.h"
#include "aggregator/store/history.h"
#include "aggregator/store/host_schema.h"
#include "aggregator/store/ingest_meters.h"
#include "aggregator/store/keys.h"
#include "aggregator/store/limits.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

class HostRegistry;
class ManifestCache;

struct StoreOptions {
  std::string dir;
  absl::Duration retention = absl::Hours(30 * 24);
  // 0 for no limit.
  uint64_t max_bytes = 0;
  // Nothing is committed while the disk has less than this free.
  uint64_t min_free_bytes = 0;
  // Where backups go. Empty for nowhere.
  std::string backup_dir;
  StoreLimits limits;
  // Stands in for the operating system, if set.
  rocksdb::Env* env = nullptr;
};

// A run that is live at the same time as another with its host id.
struct Twin {
  uint64_t run_id = 0;
  // The two would mix their readings, as they have one boot id too.
  bool same_boot = false;
};

// A request of one stream, and what became of it.
struct Delivery {
  std::shared_ptr<const HostSchema> schema;
  google::protobuf::RepeatedPtrField<v1::Batch> batches;
  google::protobuf::RepeatedPtrField<v1::Loss> losses;
  // As in the request.
  bool backlog = false;
  UnixMs sent_ms = 0;
  // By the aggregator's clock. Needed if sent_ms is not 0.
  UnixMs arrival_ms = 0;
  std::vector<Twin> twins;

  // An error means that none of it was taken, and that the stream should end.
  absl::Status status;
  v1::ReportResponse outcome;

  // Its last batch, if that was read just before it was sent. Else null.
  const v1::Batch* Fresh() const;
};

// A host whose batches were refused.
struct RefusedHost {
  std::string id;
  std::string name;
  std::string reason;
  TimeRange time;  // By the aggregator's clock.
  int64_t max_gap_ms = 0;

  std::string Warning() const;
};

struct StoreStatus {
  // The start of the oldest block, if there is one.
  std::optional<UnixMs> oldest;
  // Nothing before this is kept.
  UnixMs horizon = 0;
  // Why, as a sentence.
  std::string horizon_reason;
  uint64_t bytes = 0;
  size_t open_partitions = 0;
  size_t sealed_partitions = 0;
  // Why writes have stopped, if they have.
  absl::Status failure;
  // The latest 100 since the store was opened.
  std::vector<RefusedHost> refused;
  // What needs an operator's attention.
  std::vector<std::string> warnings;
};

// The fleet's history. A batch goes to the journal and to the open partition of
// its block of time; Maintain() seals partitions into column chunks and drops
// old blocks. docs/storage.md has the design.
//
// Thread-safe. The store never reads a clock.
class Store {
 public:
  // Makes a store, or recovers all that was committed to one.
  static absl::StatusOr<std::unique_ptr<Store>> Open(StoreOptions options);
  ~Store();

  // InvalidArgument names the rule or the limit that `schema` breaks.
  absl::StatusOr<std::shared_ptr<const HostSchema>> Prepare(
      const v1::Schema& schema) const;

  // Stores the batches with one sync, and fills in each outcome. A batch that
  // is already stored is reported as stored. After an error the outcomes mean
  // nothing. Want of room passes once there is some; after a failed write, so
  // that nothing is lost, every later one fails too.
  absl::Status Commit(std::span<Delivery> deliveries, absl::Time now);

  // False while too much late data waits in memory to be sealed.
  bool HasRoomForBacklog(absl::Time now) const;

  // Gets each batch once it is durable, within Commit(), and may move from it.
  // A backlog's batches are left out if their host has a later one.
  using Observer = std::function<void(const std::shared_ptr<const HostSchema>&,
                                      v1::Batch&, absl::Time now)>;
  // Null for none. The former one is not called after this returns.
  void SetObserver(Observer observer);

  std::vector<v1::SequenceRange> Stored(const std::string& host_id) const;

  // Visits each selected host, by id, whether or not it has data in the range,
  // until `visit` returns an error. Sees all that was committed before the
  // call.
  absl::Status Scan(
      const Selection& selection,
      const std::function<absl::Status(const HostHistory&)>& visit) const;

  // Cuts all host ids into at least one span and at most `most`, in order, with
  // about as many active hosts in each.
  std::vector<HostSpan> Divide(size_t most) const;

  // Seals and merges what is due, and applies retention. Call it every few
  // seconds. Commits and scans go on meanwhile. An error is why commits fail.
  absl::Status Maintain(absl::Time now);

  // As Database::Checkpoint(), of all that was committed before the call.
  absl::Status Checkpoint(const std::string& dir) const;

  StoreStatus Status(absl::Time now) const;
  const StoreOptions& options() const { return options_; }
  IngestMeters& meters() const { return meters_; }

 private:
  friend class HistoryReader;
  struct Partition;
  class Intake;

  Store(StoreOptions options, std::unique_ptr<Database> database);

  absl::Status Recover();

  // These need write_mutex_.
  Partition& WritablePartition(UnixMs block, absl::Time now);
  absl::Status Latch(const absl::Status& status);  // Makes an error permanent.
  void CheckRoom();

  // These need write_mutex_ or state_mutex_.
  absl::Status Failure() const { return failure_.ok() ? full_ : failure_; }
  PartitionId NextGeneration(UnixMs block) const;
  uint64_t LateBytes(absl::Time now) const;

  // These need maintenance_mutex_.
  std::vector<PartitionId> CloseDuePartitions(absl::Time now);
  absl::Status Seal(PartitionId id, absl::Time now);
  absl::Status ReclaimJournal();
  std::vector<PartitionId> DueToMerge(absl::Time now) const;
  absl::Status Merge(const std::vector<PartitionId>& parts);
  absl::Status KeepWithinSize(absl::Time now);
  absl::Status DropBefore(UnixMs horizon, bool by_size);

  UnixMs AgeHorizon(absl::Time now) const;

  const StoreOptions options_;
  const std::unique_ptr<Database> database_;
  const std::unique_ptr<Interner> interner_;
  const std::unique_ptr<HostRegistry> hosts_;
  const std::unique_ptr<ManifestCache> manifests_;
  mutable IngestMeters meters_;

  // Taken in this order.
  mutable std::mutex maintenance_mutex_;
  std::mutex write_mutex_;
  mutable std::mutex state_mutex_;

  Observer observer_;  // Needs write_mutex_.
  // Deleted, and still in files. Needs maintenance_mutex_.
  uint64_t dead_journal_bytes_ = 0;

  // Changed only with both write_mutex_ and state_mutex_, so either allows
  // reading.
  std::map<PartitionId, Partition> partitions_;
  uint64_t partitions_opened_ = 0;
  // How far each limit has dropped history.
  UnixMs age_cut_ = 0;
  UnixMs size_cut_ = 0;
  std::vector<RefusedHost> refused_;
  absl::Status failure_;
  absl::Status full_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_STORE_H_
