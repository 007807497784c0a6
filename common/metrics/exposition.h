// The Prometheus text format.

#ifndef RDMASCOPE_COMMON_METRICS_EXPOSITION_H_
#define RDMASCOPE_COMMON_METRICS_EXPOSITION_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "common/metrics/metric.h"

namespace rdmascope {

inline constexpr char kExpositionType[] =
    "text/plain; version=0.0.4; charset=utf-8";

// Without an exponent, and with a fraction only if it has one.
std::string FormatNumber(double value);

// Gathers samples by metric, as the format wants each metric's together. A
// label's value may be any UTF-8.
class Exposition final : public MetricSink {
 public:
  void Add(const Metric& metric, const MetricLabels& labels,
           double value) override;

  // With all of its digits.
  void AddExact(const Metric& metric, const MetricLabels& labels,
                uint64_t value);

  // `counts` has the values of each bucket alone, and one more than `bounds`.
  void AddHistogram(const Metric& metric, std::span<const double> bounds,
                    std::span<const uint64_t> counts, double sum);

  std::string Text() const;

 private:
  // Its lines so far. `type` is by default that of the name.
  std::string& LinesOf(const Metric& metric, absl::string_view type = "");

  std::map<std::string, std::string, std::less<>> metrics_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_METRICS_EXPOSITION_H_
