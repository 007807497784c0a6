#include "common/metrics/exposition.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace rdmascope {
namespace {

void AppendSample(absl::string_view name, const MetricLabels& labels,
                  const absl::AlphaNum& value, std::string& lines) {
  std::string pairs;
  for (const auto& [key, raw] : labels) {
    if (raw.empty()) continue;
    absl::StrAppend(&pairs, pairs.empty() ? "{" : ",", key, "=\"",
                    absl::StrReplaceAll(
                        raw, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
                    "\"");
  }
  absl::StrAppend(&lines, name, pairs, pairs.empty() ? " " : "} ", value, "\n");
}

}  // namespace

std::string FormatNumber(double value) {
  return absl::StrFormat("%.*f", value == std::floor(value) ? 0 : 6, value);
}

std::string& Exposition::LinesOf(const Metric& metric, absl::string_view type) {
  if (const auto known = metrics_.find(metric.name); known != metrics_.end()) {
    return known->second;
  }
  if (type.empty()) {
    type = absl::EndsWith(metric.name, "_total") ? "counter" : "gauge";
  }
  return metrics_[std::string(metric.name)] =
             absl::StrCat("# HELP ", metric.name, " ", metric.help, "\n# TYPE ",
                          metric.name, " ", type, "\n");
}

void Exposition::Add(const Metric& metric, const MetricLabels& labels,
                     double value) {
  AppendSample(metric.name, labels, FormatNumber(value), LinesOf(metric));
}

void Exposition::AddExact(const Metric& metric, const MetricLabels& labels,
                          uint64_t value) {
  AppendSample(metric.name, labels, value, LinesOf(metric));
}

void Exposition::AddHistogram(const Metric& metric,
                              std::span<const double> bounds,
                              std::span<const uint64_t> counts, double sum) {
  std::string& lines = LinesOf(metric, "histogram");
  uint64_t count = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    count += counts[i];
    AppendSample(absl::StrCat(metric.name, "_bucket"),
                 {{"le", i < bounds.size() ? absl::StrCat(bounds[i]) : "+Inf"}},
                 count, lines);
  }
  AppendSample(absl::StrCat(metric.name, "_sum"), {}, FormatNumber(sum), lines);
  AppendSample(absl::StrCat(metric.name, "_count"), {}, count, lines);
}

std::string Exposition::Text() const {
  std::string all;
  for (const auto& [name, lines] : metrics_) all += lines;
  return all;
}

}  // namespace rdmascope
