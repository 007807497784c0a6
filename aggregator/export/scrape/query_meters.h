#ifndef RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_QUERY_METERS_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_QUERY_METERS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "common/metrics/metric.h"

namespace rdmascope {

// Counts and times calls, by method and outcome. Thread-safe.
class QueryMeters {
 public:
  // `method` must be one of a few.
  absl::Status Run(const std::string& method,
                   const std::function<absl::Status()>& call);

  void AddTo(MetricSink& out) const;

 private:
  struct Tally {
    std::map<absl::StatusCode, uint64_t> calls;
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Tally> by_method_;
  int running_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_QUERY_METERS_H_
