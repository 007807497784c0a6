// Sums a group's counters, step by step.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_STEP_SUMS_H_
#define RDMASCOPE_AGGREGATOR_QUERY_STEP_SUMS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "aggregator/query/request.h"

namespace rdmascope {

enum class Function { kRate, kIncrease, kGauge };

// A window cut into steps from its end, so only the first may be short.
class Steps {
 public:
  Steps(Window window, int64_t step_ms)
      : window_(window),
        step_ms_(step_ms),
        count_((window.length_ms() + step_ms - 1) / step_ms) {}

  Window window() const { return window_; }
  int64_t step_ms() const { return step_ms_; }
  int64_t count() const { return count_; }

  Window At(int64_t index) const {
    const UnixMs end = window_.end - (count_ - 1 - index) * step_ms_;
    return {std::max(window_.start, end - step_ms_), end};
  }

  // The step that holds a time up to the window's end, or -1 before its start.
  int64_t IndexOf(UnixMs time) const {
    if (time <= window_.start) return -1;
    if (count_ == 1) return 0;  // Spares a ranking the division.
    return count_ - 1 - (window_.end - time) / step_ms_;
  }

 private:
  Window window_;
  int64_t step_ms_;
  int64_t count_;
};

// What one counter adds to one step.
struct Share {
  // Unset if nothing is known.
  std::optional<double> value;
  // Something is unknown.
  bool partial = false;
  // When in the step the counter existed; for a level, when it was read.
  TimeRange alive;
  // The longest wait for its next reading.
  int64_t slack_ms = 0;
};

struct StepValue {
  double value;
  bool partial;
};

// One step of one group. Counters that came or went within the step are not
// simply added: a host that replaced another must not double the group's rate
// or level.
class StepSum {
 public:
  void Add(Function function, Window step, const Share& share);
  // Adds all that was added to another of the same step.
  void Join(const StepSum& other);

  // Unset if nothing is known.
  std::optional<StepValue> Total(Function function, Window step) const;

 private:
  double Rates(Window step) const;
  StepValue Levels() const;

  std::optional<double> whole_;  // Of the counters that were there throughout.
  std::vector<Share> others_;
  bool partial_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_STEP_SUMS_H_
