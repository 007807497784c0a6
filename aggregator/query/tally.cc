#include "aggregator/query/tally.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace rdmascope {

void Tally::Add(const Interval& interval, std::vector<StepSum>* group) {
  const TimeRange overlap{std::max(interval.start, step_.start),
                          std::min(interval.end, step_.end)};
  alive_ = {std::min(alive_.first, overlap.first),
            std::max(alive_.last, overlap.last)};
  slack_ms_ = std::max(slack_ms_, interval.track->max_gap_ms());
  const double part = static_cast<double>(overlap.last - overlap.first) /
                      static_cast<double>(interval.end - interval.start);
  // A gap's increase cannot be spread over steps.
  if (interval.outcome != Interval::kKnown &&
      (interval.outcome != Interval::kGap || part < 1)) {
    return MarkPartial(group);
  }
  const auto increase = static_cast<double>(interval.increase);
  known_seconds_ += part * interval.seconds;
  Portion& portion = Of(group);
  portion.overlapping = portion.overlapping.value_or(0) + part * increase;
  // The time in which a set was not listed may be many steps long.
  if (step_.Contains(interval.end) ||
      (interval.increase == 0 && interval.track->set.start_us() != 0)) {
    portion.ended = portion.ended.value_or(0) + increase;
  }
}

Tally::Portion& Tally::Of(std::vector<StepSum>* group) {
  const auto known = std::ranges::find(portions_.rbegin(), portions_.rend(),
                                       group, &Portion::group);
  return known != portions_.rend() ? *known : portions_.emplace_back(group);
}

// A group's rate is its increase over all of the counter's known time, so the
// rates of the groups that it passed through add up to its own.
void Tally::Deliver(Function function, double scale, int64_t index) {
  for (const Portion& portion : portions_) {
    if (portion.group == nullptr) continue;
    Share share{
        .partial = portion.partial, .alive = alive_, .slack_ms = slack_ms_};
    if (function == Function::kIncrease && portion.ended) {
      share.value = *portion.ended * scale;
    } else if (function == Function::kRate && portion.overlapping) {
      share.value = *portion.overlapping / known_seconds_ * scale;
    }
    (*portion.group)[index].Add(function, step_, share);
  }
  in_use_ = false;
}

Tallies::Tallies(Steps steps) {
  by_step_.reserve(steps.count());
  for (int64_t index = 0; index < steps.count(); ++index) {
    by_step_.emplace_back(steps.At(index));
  }
}

Tally& Tallies::At(int64_t index) {
  Tally& tally = by_step_[index];
  if (!std::exchange(tally.in_use_, true)) {
    in_use_.push_back(index);
    tally.alive_ = {std::numeric_limits<UnixMs>::max(), 0};
    tally.slack_ms_ = 0;
    tally.known_seconds_ = 0;
    tally.portions_.clear();
  }
  return tally;
}

void Tallies::Deliver(Function function, double scale) {
  for (const int64_t index : in_use_) {
    by_step_[index].Deliver(function, scale, index);
  }
  in_use_.clear();
}

}  // namespace rdmascope
