#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_EXPORTER_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_EXPORTER_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "aggregator/export/remote/tally.h"
#include "aggregator/export/remote/target.h"

namespace rdmascope {

class Database;
class IncidentLog;
class RemoteWriter;
class Store;

// Remote write to every receiver, each on a thread of its own that only reads
// history, so that ingest never waits for one. Thread-safe.
class Exporter {
 public:
  // `store` and `incidents` must outlive this. `judging` is whether the
  // detectors have read the history from before the start.
  Exporter(const Store& store, const IncidentLog& incidents,
           std::function<bool()> judging, std::function<absl::Time()> clock);
  ~Exporter();

  // Writes to these, and to no others. Call it first, and from one thread at a
  // time. After an error, nothing has changed.
  absl::Status Configure(std::vector<RemoteTarget> targets);

  // By name.
  std::vector<RemoteTally> Tallies() const;

 private:
  void Run(RemoteWriter& writer, const std::stop_token& stop) const;
  void StopAll();

  const Store& store_;
  const IncidentLog& incidents_;
  const std::function<bool()> judging_;
  const std::function<absl::Time()> clock_;
  // Null until the data folder has had a receiver.
  std::unique_ptr<Database> database_;

  mutable std::mutex mutex_;  // Guards writers_.
  std::map<std::string, std::unique_ptr<RemoteWriter>> writers_;
  std::vector<std::jthread> threads_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_EXPORTER_H_
