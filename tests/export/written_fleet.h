// A made-up fleet whose remote writer is worked by hand.

#ifndef RDMASCOPE_TESTS_EXPORT_WRITTEN_FLEET_H_
#define RDMASCOPE_TESTS_EXPORT_WRITTEN_FLEET_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "aggregator/export/remote/remote_writer.h"
#include "aggregator/incidents/incident_log.h"
#include "tests/aggregator/test_fleet.h"
#include "tests/support/http.h"

namespace rdmascope {

// `yaml` is the list under the key "remote_write", of the cell "c".
absl::StatusOr<std::vector<RemoteTarget>> ParseTargets(
    const std::string& yaml, const std::string& folder = "");

class WrittenFleet : public TestFleet {
 public:
  explicit WrittenFleet(StoreOptions options = {});

  // As after a restart. `settings` are more keys of the receiver's entry.
  void StartWriter(const std::string& url, const std::string& settings = "");

  // Works at this time until the writer rests, and returns for how long.
  absl::Duration WorkAt(double seconds);
  // Until all that has come for the gaps has been sent, from this time on.
  void WorkOffBacklogs(double seconds);

  RemoteTally tally() const { return writer_->tally(); }
  IncidentLog& incidents() { return *incidents_; }

 private:
  const std::unique_ptr<IncidentLog> incidents_;
  const std::unique_ptr<Database> database_;
  std::unique_ptr<RemoteWriter> writer_;
};

// What a receiver holds that keeps every sample, in whatever order.
class Received {
 public:
  // By the test's seconds. A stale marker is kStale.
  using Samples = std::map<double, double>;
  static constexpr double kStale = -1;

  // Of those answered with 2xx. It fails the test if a request breaks the
  // protocol, or two give one series different values at one time.
  explicit Received(const std::vector<Post>& posts);

  // By names such as rdma_devices{cell=c,host=a}.
  const std::map<std::string, Samples>& all() const { return all_; }
  // Those of the one series whose name has both.
  Samples Of(const std::string& metric, const std::string& labels = "") const;

  // As PromQL's, without extrapolation, and over all time.
  static double Increase(const Samples& samples);

 private:
  void Add(const std::string& body);

  std::map<std::string, Samples> all_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_EXPORT_WRITTEN_FLEET_H_
