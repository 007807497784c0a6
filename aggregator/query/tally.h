// Turns one counter's intervals into its share of each step of each group.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_TALLY_H_
#define RDMASCOPE_AGGREGATOR_QUERY_TALLY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "aggregator/query/arithmetic.h"
#include "aggregator/query/step_sums.h"

namespace rdmascope {

// One counter's intervals in one step, and the groups that they went to. A
// group is its sums by step, or null for time that the filter or the page
// leaves out.
class Tally {
 public:
  explicit Tally(Window step) : step_(step) {}

  void Add(const Interval& interval, std::vector<StepSum>* group);
  void MarkPartial(std::vector<StepSum>* group) { Of(group).partial = true; }

  // The counter goes on, though its next reading has not come.
  void LivesThrough() { alive_.last = step_.end; }

 private:
  friend class Tallies;

  struct Portion {
    std::vector<StepSum>* group;
    std::optional<double> overlapping;
    // Whole intervals only, so that increases are exact and add up over steps.
    std::optional<double> ended;
    bool partial = false;
  };

  Portion& Of(std::vector<StepSum>* group);
  void Deliver(Function function, double scale, int64_t index);

  Window step_;
  bool in_use_ = false;
  TimeRange alive_;
  int64_t slack_ms_ = 0;
  double known_seconds_ = 0;
  std::vector<Portion> portions_;
};

// One for each step, used for one counter after another.
class Tallies {
 public:
  explicit Tallies(Steps steps);

  Tally& At(int64_t index);

  // Adds the counter to its groups, and makes ready for the next.
  void Deliver(Function function, double scale);

 private:
  std::vector<Tally> by_step_;
  std::vector<int64_t> in_use_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_TALLY_H_
