// What a question measures, a signal or a raw counter, and the counters of a
// host that make it up.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_MEASURE_H_
#define RDMASCOPE_AGGREGATOR_QUERY_MEASURE_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/arithmetic.h"
#include "aggregator/query/coverage.h"
#include "aggregator/query/host_view.h"
#include "aggregator/query/watch.h"

namespace rdmascope {

struct TraceScope;

// One counter's part in a measure.
struct Feed {
  const Series& series;
  // With `scale` and `unit` as the measure has them.
  CounterInfo counter;
  std::vector<Sample> samples;
  // When a counter of a better tier saw the same events.
  std::vector<TimeRange> outranked;

  // How the samples stand at the window's end.
  enum Ending {
    kAwaited,  // The next is not yet overdue.
    kLapsed,   // They stopped, and what the counter has done since is unknown.
    kOver,     // They stopped, and there is nothing more to know.
  };
  Ending ending = kAwaited;

  // Set if the series has a start.
  std::optional<Watch> watch;
  // It is another counter of the same probes, with its values zeroed: it shows
  // that there were none of the measure's events, of any instance.
  bool witness = false;

  // Those of Intervals() that are not outranked.
  std::vector<Interval> OwnIntervals() const;
  // Whether a level counts at this time.
  bool CountsAt(UnixMs time) const;
  // Notes resets, saturation and missing readings. Pass OwnIntervals(), or none
  // for a level.
  void Report(const HostView& view, std::span<const Interval> intervals,
              CoverageBuilder& coverage) const;
};

class Measure {
 public:
  // Takes a request's fields of the same names.
  static absl::StatusOr<Measure> Parse(const std::string& signal,
                                       const std::string& counter);

  // Null for a raw counter.
  const SignalInfo* signal() const { return signal_; }

  // Whether it is a signal that tracing counts.
  bool traced() const { return traced_ != nullptr; }

  Needs Required() const;

  // A warning for when no host has the raw counter.
  std::string UnseenCounter() const;

  // The host's counters that the filter's devices, ports and instances let
  // through and that have samples. `may_skip` and `cuts` are as for
  // Series::Read().
  absl::StatusOr<std::vector<Feed>> Feeds(
      const HostView& view,
      absl::FunctionRef<bool(const Chunk&, const CounterInfo&)> may_skip,
      std::span<const UnixMs> cuts = {}) const {
    return Feeds(view, view.series(), may_skip, cuts);
  }
  // The same, from only some of the view's series, for a caller that has sorted
  // them by signal. They must outlive the feeds.
  absl::StatusOr<std::vector<Feed>> Feeds(
      const HostView& view, std::span<const Series> candidates,
      absl::FunctionRef<bool(const Chunk&, const CounterInfo&)> may_skip,
      std::span<const UnixMs> cuts = {}) const;

 private:
  bool Wants(absl::string_view driver, absl::string_view scope,
             absl::string_view name) const;
  bool Wants(const Series& series) const;

  bool IsWitness(absl::string_view scope, absl::string_view name) const;

  const SignalInfo* signal_ = nullptr;
  // Where the signal's counters are, if tracing counts them.
  const TraceScope* traced_ = nullptr;
  std::string scope_;  // Empty for any.
  std::string name_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_MEASURE_H_
