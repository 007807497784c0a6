#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_SENTINEL_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_SENTINEL_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "aggregator/diagnosis/rules.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

class Store;

// Runs the detectors on all that a store takes in, on a thread of its own. At
// the start, and when the rules change, it first reads recent history, so that
// the detectors know what is usual and what is already going on. Thread-safe.
class Sentinel {
 public:
  // Gets each incident, whole, when it opens, changes or clears. After an error
  // it gets them again.
  using Publish = std::function<absl::Status(std::vector<v1::Incident>)>;

  // `store` must outlive this. `open` are the incidents that an earlier run
  // left open.
  Sentinel(Store& store, Rules rules, std::vector<v1::Incident> open,
           Publish publish, std::function<absl::Time()> clock);
  ~Sentinel();

  void SetRules(Rules rules);
  Rules rules() const;

  // The sample time of the last evaluation whose incidents were all published.
  // Unset while history is read.
  std::optional<absl::Time> judged_time() const;

  // Why incidents may be missing now, as a sentence. Empty if the detectors are
  // keeping up.
  std::string Trouble(absl::Time now) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_SENTINEL_H_
