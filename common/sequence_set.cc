#include "common/sequence_set.h"

#include <algorithm>

namespace rdmascope {

void SequenceSet::Add(uint64_t first, uint64_t last) {
  if (first > last) return;
  // Differences are taken larger minus smaller, so nothing overflows.
  const auto begin = std::partition_point(
      ranges_.begin(), ranges_.end(),
      [&](const Range& r) { return r.last < first && first - r.last > 1; });
  const auto end = std::partition_point(
      begin, ranges_.end(),
      [&](const Range& r) { return r.first <= last || r.first - last == 1; });
  if (begin == end) {
    ranges_.insert(begin, {first, last});
    return;
  }
  *begin = {std::min(first, begin->first), std::max(last, (end - 1)->last)};
  ranges_.erase(begin + 1, end);
}

bool SequenceSet::Contains(uint64_t sequence) const {
  const auto range =
      std::partition_point(ranges_.begin(), ranges_.end(),
                           [&](const Range& r) { return r.last < sequence; });
  return range != ranges_.end() && range->first <= sequence;
}

}  // namespace rdmascope
