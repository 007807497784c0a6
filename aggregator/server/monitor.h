#ifndef RDMASCOPE_AGGREGATOR_SERVER_MONITOR_H_
#define RDMASCOPE_AGGREGATOR_SERVER_MONITOR_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/alerts/notifier.h"
#include "aggregator/diagnosis/sentinel.h"
#include "aggregator/export/remote/exporter.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/server/config.h"

namespace rdmascope {

class Store;

// The path from history to an operator: the detectors, the incident log, the
// hooks and remote write, under one config. Thread-safe, but one thread alone
// may call Reload() and Maintain().
class Monitor {
 public:
  // Keeps its state beside that of `store`, which must outlive it.
  static absl::StatusOr<std::unique_ptr<Monitor>> Start(
      Store& store, Config config, const std::function<absl::Time()>& clock);

  // Reads the config again. If it has a mistake, nothing changes.
  // `apply` is for the parts of it that are not the monitor's.
  void Reload(const std::function<void(const Config&)>& apply);

  // Call it every second or so. The heartbeat stops if the calls do.
  void Maintain();

  const Sentinel& sentinel() const { return *sentinel_; }
  const IncidentLog& incidents() const { return *incidents_; }
  Notifier& notifier() { return *notifier_; }
  const Exporter& exporter() const { return *exporter_; }

  std::string cell() const;

  // What needs an operator's attention.
  std::vector<std::string> Warnings() const;

 private:
  Monitor(const Store& store, ConfigSource source,
          std::function<absl::Time()> clock);

  absl::Status Publish(std::vector<v1::Incident> incidents);
  bool IsHealthy() const;

  const Store& store_;
  const ConfigSource source_;
  const std::function<absl::Time()> clock_;

  mutable std::mutex mutex_;
  std::string cell_;
  std::string reload_warning_;
  std::string disk_warning_;
  absl::Time healthy_until_ = absl::InfinitePast();

  // In this order, as the threads of each use what comes before.
  std::unique_ptr<IncidentLog> incidents_;
  std::unique_ptr<Notifier> notifier_;
  std::unique_ptr<Sentinel> sentinel_;
  std::unique_ptr<Exporter> exporter_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_MONITOR_H_
