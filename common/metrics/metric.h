// Prometheus metrics, apart from how they travel.

#ifndef RDMASCOPE_COMMON_METRICS_METRIC_H_
#define RDMASCOPE_COMMON_METRICS_METRIC_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace rdmascope {

// A counter if its name ends in "_total", and else a gauge.
struct Metric {
  absl::string_view name;
  absl::string_view help;
};

// The names are valid and distinct. A label with an empty value is left out,
// which means the same to Prometheus.
using MetricLabels = std::vector<std::pair<absl::string_view, std::string>>;

// Takes the value that each series has at one time.
class MetricSink {
 public:
  virtual ~MetricSink() = default;

  virtual void Add(const Metric& metric, const MetricLabels& labels,
                   double value) = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_METRICS_METRIC_H_
