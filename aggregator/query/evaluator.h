#ifndef RDMASCOPE_AGGREGATOR_QUERY_EVALUATOR_H_
#define RDMASCOPE_AGGREGATOR_QUERY_EVALUATOR_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/grouping.h"
#include "aggregator/query/measure.h"
#include "aggregator/query/step_sums.h"
#include "aggregator/query/tally.h"

namespace rdmascope {

// The engine of QueryRange and Rank: a function of a measure, for each group
// and step.
class Evaluator {
 public:
  struct Group {
    std::vector<StepSum> steps;
    bool simulated = false;
  };

  template <typename Request>
  static absl::StatusOr<Evaluator> Parse(const Request& request, Steps steps) {
    return Parse(request.signal(), request.counter(), request.function(),
                 request.group_by(), steps);
  }

  // Gets each group, with its sort key, once it is complete. The calls may
  // come from several threads, one at a time.
  using Sink = absl::FunctionRef<void(const std::string& key, const Group&)>;

  // With a `page`, only its groups and one more are kept, so memory does not
  // grow with the fleet, and they come in the order of their keys.
  absl::StatusOr<v1::Coverage> Run(const QueryContext& context,
                                   const v1::Filter& filter, const Page* page,
                                   Sink sink);

  void Describe(const std::string& key,
                google::protobuf::Map<std::string, std::string>& group) const {
    grouping_.Describe(key, group);
  }

  std::optional<StepValue> Total(const Group& group, int64_t step) const {
    return group.steps[step].Total(*function_, steps_.At(step));
  }

  // For a raw counter these are known only after Run(), and may stay empty.
  std::string FunctionName() const;
  std::string Unit() const;

 private:
  class Placer;

  Evaluator(Measure measure, Grouping grouping, Steps steps);

  static absl::StatusOr<Evaluator> Parse(const std::string& signal,
                                         const std::string& counter,
                                         const std::string& function,
                                         const Grouping::Names& group_by,
                                         Steps steps);

  // Settles the function and unit on the first thing measured, and checks the
  // function against each.
  absl::Status Adopt(absl::string_view name, CounterKind kind,
                     absl::string_view unit);
  void NoteUnit(absl::string_view unit);

  void HandOver(Sink sink);
  // Drops the groups that are past the page. Returns whether there were any.
  bool KeepToPage();
  // Takes in what a copy has made of other hosts.
  void Join(Evaluator& helper);

  absl::Status AddHost(const HostView& view, CoverageBuilder& coverage);
  // Where a chunk may not be skipped: a step ends, or a device changes hands.
  std::vector<UnixMs> CutsWith(const HostView& view,
                               const DeviceUsers& users) const;
  void AddCounts(const Feed& feed, const std::vector<Interval>& intervals,
                 Placer& placer);
  void AddLevels(const Feed& feed, bool host_active, Placer& placer);

  Measure measure_;
  Grouping grouping_;
  Steps steps_;
  std::optional<Function> function_;
  std::optional<std::string> unit_;
  const Page* page_ = nullptr;
  std::vector<UnixMs> step_starts_;
  bool needs_users_ = false;
  // Those that are not yet complete, by sort key.
  std::map<std::string, Group> groups_;
  size_t groups_done_ = 0;
  // Kept for their memory.
  SortKey key_;
  Tallies tallies_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_EVALUATOR_H_
