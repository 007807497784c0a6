#ifndef RDMASCOPE_AGGREGATOR_INCIDENTS_INCIDENT_LOG_H_
#define RDMASCOPE_AGGREGATOR_INCIDENTS_INCIDENT_LOG_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

class Database;

// Every incident as it last was, from when it opens until a year after it
// clears. Only the open ones are in memory. docs/storage.md has the format.
//
// Thread-safe. The log never reads a clock.
class IncidentLog {
 public:
  static constexpr absl::Duration kRetention = absl::Hours(366 * 24);

  // An incident, whole, and the number of the change that made it so. Numbers
  // start at 1 and only rise, across restarts too.
  struct Entry {
    uint64_t sequence = 0;
    std::shared_ptr<const v1::Incident> incident;
  };

  // Makes a log in a folder under `data_dir`, or recovers the one there.
  static absl::StatusOr<std::unique_ptr<IncidentLog>> Open(
      const std::string& data_dir);
  ~IncidentLog();

  // Stores each in place of any with its id: all with one sync, or none.
  absl::Status Record(std::vector<v1::Incident> incidents);

  // By their sequence.
  std::vector<Entry> OpenIncidents() const;

  // Whole. NotFound if there is none.
  absl::StatusOr<v1::Incident> Get(const std::string& id) const;

  // Visits, in no order and until an error, the Outline() of each incident that
  // matches `filter` and was going on or open at some time after `start`, up to
  // and including `end`.
  absl::Status List(
      absl::Time start, absl::Time end, const v1::Filter& filter,
      const std::function<absl::Status(v1::Incident)>& visit) const;

  // The first `limit` incidents whose last change came after `sequence`.
  absl::StatusOr<std::vector<Entry>> ChangedAfter(uint64_t sequence,
                                                  size_t limit) const;
  // Whether there is a change after `sequence` within `timeout`.
  bool AwaitChangeAfter(uint64_t sequence, absl::Duration timeout) const;
  uint64_t last_sequence() const;
  // Tells this log's sequence numbers from another's.
  uint64_t id() const { return id_; }

  // Drops incidents that cleared more than kRetention ago. It is cheap.
  absl::Status Maintain(absl::Time now);

 private:
  explicit IncidentLog(std::unique_ptr<Database> database);

  absl::Status Recover();
  // Its incident is null if there is none.
  absl::StatusOr<Entry> Read(absl::string_view id) const;

  const std::unique_ptr<Database> database_;
  uint64_t id_ = 0;

  // Taken in this order.
  std::mutex write_mutex_;
  mutable std::mutex state_mutex_;

  int64_t dropped_until_ms_ = 0;  // Needs write_mutex_.

  // Changed only with both mutexes, so either allows reading.
  std::map<std::string, Entry> open_;
  uint64_t last_sequence_ = 0;
  mutable std::condition_variable changed_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INCIDENTS_INCIDENT_LOG_H_
