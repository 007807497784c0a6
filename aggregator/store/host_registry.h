#ifndef RDMASCOPE_AGGREGATOR_STORE_HOST_REGISTRY_H_
#define RDMASCOPE_AGGREGATOR_STORE_HOST_REGISTRY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "aggregator/store/calm_watch.h"
#include "aggregator/store/database.h"
#include "aggregator/store/history.h"
#include "aggregator/store/host_notes.h"
#include "aggregator/store/host_schema.h"
#include "aggregator/store/selection.h"
#include "aggregator/store/stored_batches.h"

namespace rdmascope {

// Every host that has history, which of its batches are stored, and the notes
// on it. A host that has been silent for a day is shelved: its devices, sources
// and runs stay on disk until it is asked for or comes back. Thread-safe.
class HostRegistry {
 public:
  // The arguments must outlive this.
  HostRegistry(const Database& database, Interner& interner)
      : database_(database), interner_(interner) {}

  // Call it first. `now` need only be roughly right.
  absl::Status Recover(UnixMs now);

  // Makes a host known, or takes it off the shelf, for the calls below.
  // Unavailable if that makes more than `max_hosts`.
  absl::Status Welcome(const std::string& host_id, size_t max_hosts,
                       UnixMs now);

  // Calls `edit` with the host's notes and stored batches, under the lock.
  void Edit(const std::string& host_id,
            const std::function<void(HostNotes&, const StoredBatches&)>& edit);

  // Whether another host has gone by this one's name while it did, and lately.
  bool SharesItsName(const std::string& host_id) const;

  // Call once the batch is durable. Noting it twice changes nothing. Returns
  // whether the host has no later batch.
  bool Note(const HostSchema& schema, const v1::Batch& batch);

  // These take any host.
  bool IsApart(const std::string& host_id, uint64_t run_id) const;
  std::vector<v1::SequenceRange> Stored(const std::string& host_id) const;

  // Replaces `lives` with the first few hosts of `rest` that are wanted, by id,
  // and moves its start past them. Returns whether there may be more.
  //
  // If `wanted` is unset, all are. It may be given a life without devices,
  // sources, flags and losses.
  absl::StatusOr<bool> TakeLives(
      const std::function<bool(const HostLife&)>& wanted, HostSpan& rest,
      std::vector<HostLife>& lives) const;

  // As Store::Divide().
  std::vector<HostSpan> Divide(size_t most) const;

  // Writes a host's record. It is not shelved before Shelve() is next called,
  // by when `changes` must have been applied.
  void Save(const std::string& host_id, Database::Changes& changes);

  // Shelves the hosts that are due, and forgets those of which nothing is
  // known.
  void Shelve(UnixMs now);

  // Forgets the hosts last heard before `time`, and older flags and losses.
  void ForgetBefore(UnixMs time, Database::Changes& changes);

 private:
  struct Entry {
    // It has no inventory until its first batch.
    HostLife life;
    StoredBatches stored;
    HostNotes notes;
    CalmWatch calm_watch;
    // By the aggregator's clock. 0 if not since the start.
    UnixMs heard = 0;
    // The time of its first batch under its name, or its last before the start.
    UnixMs named_since = 0;
    bool saved = true;  // Its record on disk is up to date.
    bool shelved = false;
  };

  bool Parse(absl::string_view bytes, Entry& entry) const;
  absl::Status Read(const std::string& host_id, Entry& entry) const;

  // These need mutex_.
  void ShelveIfDue(UnixMs now, Entry& entry);
  void List(const Entry& entry);
  void Unlist(const Entry& entry);

  const Database& database_;
  Interner& interner_;

  mutable std::mutex mutex_;
  std::map<std::string, Entry> hosts_;
  size_t shelved_ = 0;
  UnixMs last_shelving_ = 0;
  // The hosts that have a batch and are not shelved.
  absl::flat_hash_map<std::string, std::vector<const Entry*>> by_name_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_HOST_REGISTRY_H_
