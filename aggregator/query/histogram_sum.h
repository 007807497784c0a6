#ifndef RDMASCOPE_AGGREGATOR_QUERY_HISTOGRAM_SUM_H_
#define RDMASCOPE_AGGREGATOR_QUERY_HISTOGRAM_SUM_H_

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>

#include "absl/strings/string_view.h"
#include "rdmascope/v1/ingest.pb.h"
#include "rdmascope/v1/trace.pb.h"

namespace rdmascope {

// The values above one bound, up to and including the next.
struct Bucket {
  static constexpr uint64_t kInfinity = std::numeric_limits<uint64_t>::max();

  std::optional<uint64_t> above;  // Unset for the first.
  uint64_t at_most = kInfinity;

  // That of a counter such as "batch<=8", among the others of its layout. Unset
  // if it is no bucket.
  static std::optional<Bucket> Of(absl::string_view counter,
                                  const v1::Layout& layout);

  auto operator<=>(const Bucket&) const = default;
};

// Merges histograms whose bounds may differ.
class HistogramSum {
 public:
  void Add(const Bucket& bucket, uint64_t count) {
    if (count > 0) counts_[bucket] += count;
  }
  void Add(const HistogramSum& other) {
    for (const auto& [bucket, count] : other.counts_) Add(bucket, count);
  }

  v1::Distribution Describe(bool with_histogram) const;

 private:
  // Where the value of this rank, from 1, may lie.
  v1::Percentile AtRank(uint64_t rank) const;
  v1::Histogram OnSharedBounds() const;

  std::map<Bucket, uint64_t> counts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_HISTOGRAM_SUM_H_
