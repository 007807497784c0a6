#ifndef RDMASCOPE_AGGREGATOR_ALERTS_NOTIFIER_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_NOTIFIER_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/alerts/hooks.h"
#include "aggregator/alerts/outbox.h"
#include "aggregator/alerts/silences.h"
#include "aggregator/incidents/incident_log.h"

namespace rdmascope {

class Courier;

// Tells the hooks of incidents. It compares what is open with what each
// destination has been told, and queues the difference, so it does not matter
// whether an incident, a silence or a route changed, nor whether the aggregator
// stopped in between. Thread-safe; no call waits for a receiver.
class Notifier {
 public:
  // How long the outbox of a destination that left the config waits for it.
  static constexpr absl::Duration kKeepRemoved = absl::Hours(7 * 24);

  // Keeps its state in a folder under `data_dir`. `incidents` must outlive it.
  // Heartbeats go out only while `healthy`. Other threads call both functions.
  static absl::StatusOr<std::unique_ptr<Notifier>> Open(
      const std::string& data_dir, const IncidentLog& incidents,
      std::function<absl::Time()> clock, std::function<bool()> healthy);
  ~Notifier();

  // Starts to deliver to these, and to no others. From one thread at a time.
  void Configure(std::vector<Destination> destinations);

  // Queues what is due. Call it after each change to the log, and every second
  // or so, as silences end.
  absl::Status Update();

  Silences& silences() { return silences_; }
  const Silences& silences() const { return silences_; }
  std::vector<Destination> destinations() const;

  std::vector<v1::HookStatus> HookStatuses() const;
  // Notifications that were lost to a refusal within the last day.
  std::vector<std::string> Warnings() const;
  // Why what was delivered cannot be taken out of an outbox, if it cannot.
  absl::Status RemovalFailure() const;

 private:
  Notifier(std::unique_ptr<Database> database, const IncidentLog& incidents,
           std::function<absl::Time()> clock, std::function<bool()> healthy);

  absl::StatusOr<std::vector<v1::Notification>> Due(
      const Destination& destination,
      const std::vector<IncidentLog::Entry>& open, absl::Time now) const;
  std::vector<v1::Notification> Firing(const Destination& destination) const;
  absl::Status ForgetRemoved(absl::Time now);  // Needs mutex_.

  const std::unique_ptr<Database> database_;
  const IncidentLog& incidents_;
  const std::function<absl::Time()> clock_;
  const std::function<bool()> healthy_;
  Silences silences_;
  Outbox outbox_;

  mutable std::mutex mutex_;  // Couriers never take it.
  std::vector<Destination> destinations_;
  std::map<std::string, absl::Time> removed_since_;
  std::map<std::string, std::unique_ptr<Courier>> couriers_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_NOTIFIER_H_
