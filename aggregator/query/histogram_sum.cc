#include "aggregator/query/histogram_sum.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

// `prefix` is a histogram's name and kBucketMark.
std::optional<uint64_t> BoundOf(absl::string_view counter,
                                absl::string_view prefix) {
  if (!absl::ConsumePrefix(&counter, prefix)) return std::nullopt;
  uint64_t bound = Bucket::kInfinity;
  if (counter == "inf" || absl::SimpleAtoi(counter, &bound)) return bound;
  return std::nullopt;
}

// `counts` must add up to `rank` or more.
template <typename Value>
Value ValueAtRank(const std::map<Value, uint64_t>& counts, uint64_t rank) {
  auto entry = counts.begin();
  for (; entry->second < rank; ++entry) rank -= entry->second;
  return entry->first;
}

}  // namespace

std::optional<Bucket> Bucket::Of(absl::string_view counter,
                                 const v1::Layout& layout) {
  const absl::string_view mark = kBucketMark;
  const size_t at = counter.find(mark);
  if (at == absl::string_view::npos) return std::nullopt;
  const absl::string_view prefix = counter.substr(0, at + mark.size());
  const std::optional<uint64_t> own = BoundOf(counter, prefix);
  if (!own) return std::nullopt;
  Bucket bucket{.at_most = *own};
  for (const std::string& name : layout.names()) {
    const std::optional<uint64_t> bound = BoundOf(name, prefix);
    if (bound < own) bucket.above = std::max(bucket.above, bound);
  }
  return bucket;
}

// It is lowest if every value is at the bottom of its bucket, and highest if at
// the top.
v1::Percentile HistogramSum::AtRank(uint64_t rank) const {
  std::map<std::optional<uint64_t>, uint64_t> bottoms;
  std::map<uint64_t, uint64_t> tops;
  for (const auto& [bucket, count] : counts_) {
    bottoms[bucket.above] += count;
    tops[bucket.at_most] += count;
  }
  v1::Percentile range;
  if (const auto above = ValueAtRank(bottoms, rank)) range.set_above(*above);
  if (const uint64_t top = ValueAtRank(tops, rank); top != Bucket::kInfinity) {
    range.set_at_most(top);
  }
  return range;
}

v1::Histogram HistogramSum::OnSharedBounds() const {
  std::set<uint64_t> bounds;
  for (const auto& [bucket, count] : counts_) {
    if (bucket.above) bounds.insert(*bucket.above);
    if (bucket.at_most != Bucket::kInfinity) bounds.insert(bucket.at_most);
  }
  for (const auto& [bucket, count] : counts_) {
    bounds.erase(
        bucket.above ? bounds.upper_bound(*bucket.above) : bounds.begin(),
        bounds.lower_bound(bucket.at_most));
  }
  v1::Histogram histogram;
  histogram.mutable_upper_bounds()->Add(bounds.begin(), bounds.end());
  auto& counts = *histogram.mutable_counts();
  counts.Resize(histogram.upper_bounds_size() + 1, 0);
  for (const auto& [bucket, count] : counts_) {
    counts[static_cast<int>(std::distance(
        bounds.begin(), bounds.lower_bound(bucket.at_most)))] += count;
  }
  return histogram;
}

v1::Distribution HistogramSum::Describe(bool with_histogram) const {
  uint64_t total = 0;
  for (const auto& [bucket, count] : counts_) total += count;
  v1::Distribution distribution;
  distribution.set_count(total);
  if (total == 0) return distribution;
  const auto percentile = [&](uint64_t percent) {
    return AtRank(total / 100 * percent + (total % 100 * percent + 99) / 100);
  };
  *distribution.mutable_p50() = percentile(50);
  *distribution.mutable_p90() = percentile(90);
  *distribution.mutable_p99() = percentile(99);
  if (with_histogram) *distribution.mutable_histogram() = OnSharedBounds();
  return distribution;
}

}  // namespace rdmascope
