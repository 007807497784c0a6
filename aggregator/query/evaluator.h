#ifndef RDMASCOPE_AGGREGATOR_QUERY_EVALUATOR_H_
#define RDMASCOPE_AGGREGATOR_QUERY_EVALUATOR_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/grouping.h"
#include "aggregator/query/measure.h"
#include "aggregator/query/step_sums.h"

namespace rdmascope {

// The engine of QueryRange and Rank: a function of a measure, for each group
// and step.
class Evaluator {
 public:
  struct Group {
    google::protobuf::Map<std::string, std::string> description;
    std::vector<StepSum> steps;
    bool simulated = false;
  };

  template <typename Request>
  static absl::StatusOr<Evaluator> Parse(const Request& request, Steps steps) {
    return Parse(request.signal(), request.counter(), request.function(),
                 request.group_by(), steps);
  }

  // With a `page`, only its groups and one more are kept, so memory does not
  // grow with the fleet.
  absl::StatusOr<v1::Coverage> Run(const QueryContext& context,
                                   const v1::Filter& filter, const Page* page);

  // By sort key.
  std::map<std::string, Group>& groups() { return groups_; }

  std::optional<StepValue> Total(const Group& group, int64_t step) const {
    return group.steps[step].Total(*function_, steps_.At(step));
  }

  // For a raw counter these are known only after Run(), and may stay empty.
  std::string FunctionName() const;
  std::string Unit() const;

 private:
  class Placer;

  Evaluator(Measure measure, Grouping grouping, Steps steps)
      : measure_(std::move(measure)),
        grouping_(std::move(grouping)),
        steps_(steps) {}

  static absl::StatusOr<Evaluator> Parse(const std::string& signal,
                                         const std::string& counter,
                                         const std::string& function,
                                         const Grouping::Names& group_by,
                                         Steps steps);

  // Settles the function and unit on the first thing measured, and checks the
  // function against each.
  absl::Status Adopt(absl::string_view name, CounterKind kind,
                     absl::string_view unit);

  absl::Status AddHost(const HostView& view, CoverageBuilder& coverage);
  void AddCounts(const Feed& feed, const std::vector<Interval>& intervals,
                 Placer& placer);
  void AddLevels(const Feed& feed, bool host_active, Placer& placer);

  Measure measure_;
  Grouping grouping_;
  Steps steps_;
  std::optional<Function> function_;
  std::optional<std::string> unit_;
  const Page* page_ = nullptr;
  std::map<std::string, Group> groups_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_EVALUATOR_H_
