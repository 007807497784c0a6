#include "aggregator/query/step_sums.h"

#include <algorithm>

namespace rdmascope {

void StepSum::Add(Function function, Window step, const Share& share) {
  partial_ |= share.partial;
  if (!share.value) return;
  const bool throughout =
      function == Function::kGauge
          ? step.end - share.alive.last <= share.slack_ms
          : share.alive.first <= step.start && share.alive.last >= step.end;
  if (function == Function::kIncrease || throughout) {
    whole_ = whole_.value_or(0) + *share.value;
  } else {
    others_.push_back(share);
  }
}

void StepSum::Join(const StepSum& other) {
  partial_ |= other.partial_;
  if (other.whole_) whole_ = whole_.value_or(0) + *other.whole_;
  others_.insert(others_.end(), other.others_.begin(), other.others_.end());
}

std::optional<StepValue> StepSum::Total(Function function, Window step) const {
  if (others_.empty()) {
    if (!whole_) return std::nullopt;
    return StepValue{*whole_, partial_};
  }
  if (function == Function::kGauge) return Levels();
  return StepValue{Rates(step), partial_};
}

// The mean of the group's rate over the time that any of it existed.
double StepSum::Rates(Window step) const {
  TimeRange group = whole_ ? TimeRange{step.start, step.end} : others_[0].alive;
  TimeRange together = others_[0].alive;
  for (const Share& share : others_) {
    group = {std::min(group.first, share.alive.first),
             std::max(group.last, share.alive.last)};
    together = {std::max(together.first, share.alive.first),
                std::min(together.last, share.alive.last)};
  }
  // Where all of a group starts or stops at once, its hosts still tick at
  // different moments, so an edge that is near counts as reached.
  const bool at_once = !whole_ && together.first < together.last;
  double sum = whole_.value_or(0);
  for (const Share& share : others_) {
    const auto beyond_slack = [&](int64_t ms) {
      return static_cast<double>(at_once && ms <= share.slack_ms ? 0 : ms);
    };
    const double absent = beyond_slack(share.alive.first - group.first) +
                          beyond_slack(group.last - share.alive.last);
    sum += *share.value *
           (1 - absent / static_cast<double>(group.last - group.first));
  }
  return sum;
}

// The level at the step's end, or else when the group was last seen.
StepValue StepSum::Levels() const {
  const UnixMs last_seen =
      std::ranges::max(others_, {}, [](const Share& share) {
        return share.alive.last;
      }).alive.last;
  StepValue total{whole_.value_or(0), partial_};
  for (const Share& share : others_) {
    total.partial |= *share.value != 0;
    if (!whole_ && last_seen - share.alive.last <= share.slack_ms) {
      total.value += *share.value;
    }
  }
  return total;
}

}  // namespace rdmascope
