// Sets that have a start come and go with their events. Where one is not
// listed, nothing happened, but only if the agent was watching.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_WATCH_H_
#define RDMASCOPE_AGGREGATOR_QUERY_WATCH_H_

#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "aggregator/query/arithmetic.h"
#include "aggregator/query/host_view.h"
#include "aggregator/query/time_set.h"

namespace rdmascope {

bool IsDown(const v1::SourceStatus& source);

// The scopes that would be lost without a source. Tracing only refines the
// counts of verbs objects, so those are not among its own.
std::vector<absl::string_view> ScopesOf(const v1::SourceStatus& source);

// Whether an interval's increase is part of a window's.
inline bool CountsIn(const Interval& interval, Window window) {
  return window.Contains(interval.end) &&
         (interval.outcome == Interval::kKnown ||
          (interval.outcome == Interval::kGap &&
           interval.start >= window.start));
}

// When, in a view's window, its agent was watching one scope.
class Watch {
 public:
  // An empty `device_id` stands for the whole host. Problems that name another
  // counter than `counter` are ignored.
  Watch(const HostView& view, absl::string_view device_id,
        absl::string_view scope, absl::string_view counter = "");

  // When it said that it was not, or was losing events. It says so only once a
  // tick, so this is rounded out by an interval at each end.
  const TimeSet& blind() const { return blind_; }

  // As rdmascope::Intervals(), by their end. Each start begins from 0, watched
  // time without the set has no increase, and other time is unknown. What was
  // counted while blind is kept, under an unknown interval that overlaps it.
  std::vector<Interval> Intervals(std::span<const Sample> samples,
                                  const CounterInfo& counter) const;

 private:
  // Whether a batch came without the set after this sample.
  bool EndedAt(const Sample& last) const;

  Window window_;
  TimeSet watched_;
  TimeSet blind_;
  TimeSet away_;          // Between its batches.
  UnixMs last_tick_ = 0;  // It ticked at or after this, within the window.
};

// One host's watches, each made once.
class Watches {
 public:
  // `view` must outlive this.
  explicit Watches(const HostView& view) : view_(view) {}

  // That of a series' device and counter, in its own scope or another.
  const Watch& Of(const Series& series, absl::string_view scope);

  // The series' intervals, whether or not it has a start.
  std::vector<Interval> Intervals(const Series& series,
                                  std::span<const Sample> samples);

 private:
  const HostView& view_;
  // Counters that some problem names. The rest share their scope's watch.
  std::set<absl::string_view> singled_out_;
  std::map<std::tuple<absl::string_view, absl::string_view, absl::string_view>,
           Watch>
      watches_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_WATCH_H_
