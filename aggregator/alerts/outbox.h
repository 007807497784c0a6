#ifndef RDMASCOPE_AGGREGATOR_ALERTS_OUTBOX_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_OUTBOX_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rdmascope/v1/alert.pb.h"

namespace rdmascope {

class Database;

// For each destination, by its name: the notifications that it has yet to
// accept, and the open incidents that it has been told of. The two change in
// one synced write, which is why a crash neither loses a notification nor makes
// a second one. Notifications stay on disk. Thread-safe.
class Outbox {
 public:
  struct Refusals {
    uint64_t count = 0;
    absl::Time last_time = absl::InfinitePast();
    std::string last_reason;
  };

  // What is in memory of one destination.
  struct Account {
    // By id: the cell, and the incident's id, kind, scope and severity, as
    // last queued.
    std::map<std::string, v1::Notification> told;
    uint64_t pending = 0;
    Refusals refusals;
  };

  struct Item {
    uint64_t position = 0;
    v1::Notification notification;
  };

  // `database` must outlive this.
  explicit Outbox(Database& database) : database_(database) {}

  // Call it first.
  absl::Status Recover();

  std::vector<std::string> Destinations() const;
  Account AccountOf(const std::string& destination) const;

  // Each is of an incident that opened, escalated or cleared.
  absl::Status Add(const std::string& destination,
                   const std::vector<v1::Notification>& notifications);

  // The first after `position`, where 0 is before all.
  absl::StatusOr<std::optional<Item>> Next(const std::string& destination,
                                           uint64_t position) const;

  // Takes out an item that was accepted, or that was refused for good. Only one
  // thread may do so for a destination.
  absl::Status Remove(const std::string& destination, uint64_t position,
                      const std::optional<Refusals>& refusals = std::nullopt);

  // Drops all that is kept for it.
  absl::Status Forget(const std::string& destination);

 private:
  Database& database_;
  mutable std::mutex mutex_;
  std::map<std::string, Account> accounts_;
  uint64_t last_position_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_OUTBOX_H_
