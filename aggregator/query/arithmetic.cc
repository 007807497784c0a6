#include "aggregator/query/arithmetic.h"

#include <algorithm>
#include <cstdlib>

namespace rdmascope {
namespace {

// A narrow counter that falls has either wrapped or been reset, and taking a
// reset for a wrap would be a spike. It is a wrap only at a pace that it has
// lately shown, or if it passed the top by a sliver of its range: a wider one
// while its pace is unknown.
constexpr double kPaceAllowance = 4;
constexpr int64_t kPaceMemoryMs = 5 * 60'000;
constexpr int kSliverBits = 16;
constexpr int kWideSliverBits = 8;

// Clocks that disagree by more than this have stepped.
constexpr int64_t kClockSlackMs = 1000;

bool Wraps(const CounterInfo& counter) {
  return counter.kind == CounterKind::kCumulative && counter.bits < 64;
}

}  // namespace

Interval Elapsed(const Sample& from, const Sample& to) {
  Interval interval{.start = std::min(from.time, to.time - 1),
                    .end = to.time,
                    .track = to.track};
  if (!SameEpoch(*from.track, *to.track)) {
    interval.outcome = Interval::kReset;
    interval.new_epoch = true;
    return interval;
  }
  const int64_t elapsed_us = to.monotonic_us - from.monotonic_us;
  const int64_t elapsed_ms = elapsed_us / 1000;
  interval.seconds = static_cast<double>(elapsed_us) / 1e6;
  // What was skipped lay between the two, whatever the wall clock did.
  if (!to.after_skip &&
      std::abs(to.time - from.time - elapsed_ms) > kClockSlackMs) {
    interval.start = to.time - std::max<int64_t>(1, elapsed_ms);
  }
  interval.spans_gap =
      !to.after_skip &&
      elapsed_ms > std::max(from.track->max_gap_ms(), to.track->max_gap_ms());
  return interval;
}

CounterMemory::Step CounterMemory::Advance(const Interval& elapsed,
                                           uint64_t value,
                                           const CounterInfo& counter) {
  if (elapsed.new_epoch) {
    *this = CounterMemory(value, elapsed.end);
    return {Interval::kReset, 0};
  }
  Step step = Judge(elapsed, value, counter);
  // A driver that fails to read can give zeros, and the leap back to where the
  // counter lately was would be a spike.
  if (step.outcome <= Interval::kGap && value_ == 0 && last_nonzero_ != 0 &&
      value >= last_nonzero_ &&
      elapsed.end - last_nonzero_time_ <= kPaceMemoryMs) {
    step.outcome = Interval::kUnknown;
  }
  if (step.outcome == Interval::kKnown && Wraps(counter)) {
    NotePace(elapsed, step.increase);
  }
  value_ = value;
  if (value != 0) {
    last_nonzero_ = value;
    last_nonzero_time_ = elapsed.end;
  }
  return step;
}

inline CounterMemory::Step CounterMemory::Judge(
    const Interval& elapsed, uint64_t value, const CounterInfo& counter) const {
  if (counter.IsSaturated(value)) return {Interval::kSaturated, 0};
  uint64_t increase = value - value_;
  if (value >= value_) {
    if (!elapsed.spans_gap) return {Interval::kKnown, increase};
    // A narrow counter may have gone round any number of times.
    return {
        Wraps(counter) && increase != 0 ? Interval::kUnknown : Interval::kGap,
        increase};
  }
  if (counter.kind == CounterKind::kUnknown) {
    return {Interval::kUnknown, increase};
  }
  if (!Wraps(counter)) return {Interval::kReset, increase};
  if (elapsed.spans_gap) return {Interval::kUnknown, increase};

  // No mask: mlx5 sums 32-bit parts, so the value itself may be wider.
  const uint64_t range = uint64_t{1} << counter.bits;
  increase += range;
  const bool wrapped = value_ - value < range &&
                       IsPlausibleWrap(elapsed, increase, counter.bits);
  return {wrapped ? Interval::kKnown : Interval::kReset, increase};
}

bool CounterMemory::IsPlausibleWrap(const Interval& elapsed, uint64_t increase,
                                    int bits) const {
  const int64_t age = elapsed.start / kPaceMemoryMs - pace_period_;
  const float pace =
      std::max(age <= 1 ? pace_ : -1, age <= 0 ? earlier_pace_ : -1);
  return elapsed.RateOf(increase) <= kPaceAllowance * pace ||
         increase <= (uint64_t{1} << bits) >>
             (pace < 0 ? kWideSliverBits : kSliverBits);
}

inline void CounterMemory::NotePace(const Interval& elapsed,
                                    uint64_t increase) {
  const int64_t period = elapsed.end / kPaceMemoryMs;
  if (period != pace_period_) {
    earlier_pace_ = period == pace_period_ + 1 ? pace_ : -1;
    pace_ = -1;
    pace_period_ = period;
  }
  pace_ = std::max(pace_, static_cast<float>(elapsed.RateOf(increase)));
}

std::vector<Interval> Intervals(std::span<const Sample> samples,
                                const CounterInfo& counter) {
  std::vector<Interval> intervals;
  if (samples.empty()) return intervals;
  intervals.reserve(samples.size());
  CounterMemory memory(samples[0].value, samples[0].time);
  for (size_t i = 1; i < samples.size(); ++i) {
    // What a port counted while a tenant was away is no part of its history.
    if (samples[i].track->spell != samples[i - 1].track->spell) {
      memory = CounterMemory(samples[i].value, samples[i].time);
      continue;
    }
    Interval& interval =
        intervals.emplace_back(Elapsed(samples[i - 1], samples[i]));
    const auto [outcome, increase] =
        memory.Advance(interval, samples[i].value, counter);
    interval.outcome = outcome;
    interval.increase = increase;
    if (outcome == Interval::kSaturated) interval.spans_gap = false;
  }
  return intervals;
}

bool EndsTellIncrease(const Chunk& chunk, const CounterInfo& counter) {
  const Column& values = chunk.values;
  if (values.constant()) return true;
  return values.never_falls() && values.first() != 0 && !Wraps(counter) &&
         !counter.IsSaturated(values.last());
}

}  // namespace rdmascope
