// From chunks to each counter's samples, in the order they were read.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_SERIES_H_
#define RDMASCOPE_AGGREGATOR_QUERY_SERIES_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "aggregator/store/history.h"
#include "common/catalog/catalog.h"
#include "common/protocol.h"

namespace rdmascope {

struct Sample {
  UnixMs time;
  int64_t monotonic_us;
  uint64_t value;
  const Track* track;
  // The samples since the one before were left out: see Series::Read().
  bool after_skip = false;
};

// The times for which a gauge's sample stands: until the next, or a gap.
TimeRange Hold(std::span<const Sample> samples, size_t index);

// One counter of one host, through renames, label changes and reboots. It
// points into the HostHistory that it came from.
class Series {
 public:
  // By device id, port, scope, name and owner.
  static std::vector<Series> Of(const HostHistory& history);

  // As it was at one of the samples. Empty for a set of the whole host.
  const v1::Device& device() const { return *track().device; }
  const std::string& device_id() const { return device().id(); }
  const std::string& driver() const { return device().driver(); }
  const v1::CounterSet& set() const { return track().set; }
  const std::string& scope() const { return track().layout->scope(); }
  const std::string& name() const { return chunks_.front()->name(); }

  // As requests and answers spell it.
  std::string counter() const { return scope() + "/" + name(); }

  uint32_t port() const { return track().port(); }

  // Whether its sets say when they began: see watch.h.
  bool has_start() const { return set().start_us() != 0; }

  const CounterInfo& info() const {
    return track().meanings->by_position[chunks_.front()->position];
  }

  // Boot by boot, and by their first monotonic time.
  std::span<const Chunk* const> chunks() const { return chunks_; }

  // The samples within `range`, boot by boot and by the monotonic clock: the
  // wall clock may have stepped.
  absl::StatusOr<std::vector<Sample>> Read(TimeRange range) const;

  // The same, but a chunk with no gap for which `may_skip` holds need give only
  // its first and last of those, and the two on either side of each of `cuts`.
  // These ascend, and come after the times that they name. What leads up to the
  // first of them may be left out too.
  absl::StatusOr<std::vector<Sample>> Read(
      TimeRange range, absl::FunctionRef<bool(const Chunk&)> may_skip,
      std::span<const UnixMs> cuts = {}) const;

 private:
  Series() = default;

  const Track& track() const { return *chunks_.front()->track; }
  void Sort();

  absl::InlinedVector<const Chunk*, 2> chunks_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_SERIES_H_
