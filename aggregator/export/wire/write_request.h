// A request of Prometheus remote write 1.0.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_WIRE_WRITE_REQUEST_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_WIRE_WRITE_REQUEST_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "rdmascope/prometheus/v1/remote_write.pb.h"

namespace rdmascope {

// The value that ends a series, and is used for nothing else.
inline constexpr double kStaleMarker =
    std::bit_cast<double>(uint64_t{0x7ff0000000000002});

// What the protocol asks of every request, as "Name: value", but for the
// User-Agent.
inline constexpr absl::string_view kRemoteWriteHeaders[] = {
    "Content-Encoding: snappy", "Content-Type: application/x-protobuf",
    "X-Prometheus-Remote-Write-Version: 0.1.0"};

// Makes one request after another, in the same memory.
class WriteRequestBuilder {
 public:
  using Label = std::pair<absl::string_view, absl::string_view>;

  // The labels may come in any order, and one with an empty value is left out.
  // Their names must be valid and distinct, and their values UTF-8.
  void StartSeries(absl::string_view metric, std::span<const Label> labels);

  // To the series last started, in the order of time.
  void AddSample(int64_t unix_millis, double value);

  size_t samples() const { return samples_; }

  // The body, compressed. The builder is empty afterwards.
  std::string Finish();

 private:
  prometheus::v1::WriteRequest request_;
  size_t samples_ = 0;
  std::vector<Label> sorted_;
  std::string plain_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_WIRE_WRITE_REQUEST_H_
