#include "aggregator/export/wire/write_request.h"

#include <snappy.h>

#include <algorithm>

namespace rdmascope {

void WriteRequestBuilder::StartSeries(absl::string_view metric,
                                      std::span<const Label> labels) {
  sorted_.assign(labels.begin(), labels.end());
  sorted_.emplace_back("__name__", metric);
  std::ranges::sort(sorted_, {}, &Label::first);
  prometheus::v1::TimeSeries& series = *request_.add_timeseries();
  for (const auto& [name, value] : sorted_) {
    if (value.empty()) continue;
    prometheus::v1::Label& label = *series.add_labels();
    label.mutable_name()->assign(name.data(), name.size());
    label.mutable_value()->assign(value.data(), value.size());
  }
}

void WriteRequestBuilder::AddSample(int64_t unix_millis, double value) {
  prometheus::v1::Sample& sample =
      *request_.mutable_timeseries()->rbegin()->add_samples();
  sample.set_timestamp(unix_millis);
  sample.set_value(value);
  ++samples_;
}

std::string WriteRequestBuilder::Finish() {
  request_.SerializeToString(&plain_);
  request_.Clear();
  samples_ = 0;
  std::string body;
  snappy::Compress(plain_.data(), plain_.size(), &body);
  return body;
}

}  // namespace rdmascope
