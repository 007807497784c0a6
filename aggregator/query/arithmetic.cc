#include "aggregator/query/arithmetic.h"

#include <algorithm>
#include <cstdlib>

namespace rdmascope {
namespace {

// A narrow counter that falls has either wrapped or been reset, and taking a
// reset for a wrap would be a spike. It is a wrap only if it passed the top by
// a sliver of its range, or at a pace that it has lately shown.
constexpr int kSliverBits = 8;
constexpr double kPaceAllowance = 4;
constexpr int64_t kPaceMemoryMs = 5 * 60'000;

// Clocks that disagree by more than this have stepped.
constexpr int64_t kClockSlackMs = 1000;

bool Wraps(const CounterInfo& counter) {
  return counter.kind == CounterKind::kCumulative && counter.bits < 64;
}

bool IsPlausibleWrap(const Interval& wrap, int bits,
                     std::span<const Interval> earlier) {
  if (wrap.increase <= (uint64_t{1} << bits) >> kSliverBits) return true;
  for (auto past = earlier.rbegin();
       past != earlier.rend() && past->end >= wrap.start - kPaceMemoryMs;
       ++past) {
    if (past->outcome == Interval::kKnown &&
        wrap.rate() <= kPaceAllowance * past->rate()) {
      return true;
    }
  }
  return false;
}

Interval Between(const Sample& a, const Sample& b, const CounterInfo& counter,
                 std::span<const Interval> earlier) {
  Interval interval{
      .start = std::min(a.time, b.time - 1), .end = b.time, .track = b.track};
  const auto with = [&](Interval::Outcome outcome) {
    interval.outcome = outcome;
    if (outcome > Interval::kGap) interval.increase = 0;
    return interval;
  };
  if (!SameEpoch(*a.track, *b.track)) return with(Interval::kReset);

  const int64_t elapsed_us = b.monotonic_us - a.monotonic_us;
  const int64_t elapsed_ms = elapsed_us / 1000;
  interval.seconds = static_cast<double>(elapsed_us) / 1e6;
  if (std::abs(b.time - a.time - elapsed_ms) > kClockSlackMs) {
    interval.start = b.time - std::max<int64_t>(1, elapsed_ms);
  }
  if (counter.IsSaturated(b.value)) return with(Interval::kSaturated);

  const bool gap =
      !b.after_skip &&
      elapsed_ms > std::max(a.track->max_gap_ms(), b.track->max_gap_ms());
  interval.increase = b.value - a.value;
  if (b.value >= a.value) {
    if (!gap) return with(Interval::kKnown);
    // A narrow counter may have gone round any number of times.
    return with(Wraps(counter) && interval.increase != 0 ? Interval::kUnknown
                                                         : Interval::kGap);
  }
  if (counter.kind == CounterKind::kUnknown) return with(Interval::kUnknown);
  if (!Wraps(counter)) return with(Interval::kReset);
  if (gap) return with(Interval::kUnknown);

  // No mask: mlx5 sums 32-bit parts, so the value itself may be wider.
  const uint64_t range = uint64_t{1} << counter.bits;
  interval.increase += range;
  const bool wrapped = a.value - b.value < range &&
                       IsPlausibleWrap(interval, counter.bits, earlier);
  return with(wrapped ? Interval::kKnown : Interval::kReset);
}

}  // namespace

std::vector<Interval> Intervals(std::span<const Sample> samples,
                                const CounterInfo& counter) {
  std::vector<Interval> intervals;
  intervals.reserve(samples.size());
  for (size_t i = 1; i < samples.size(); ++i) {
    intervals.push_back(
        Between(samples[i - 1], samples[i], counter, intervals));
  }
  return intervals;
}

bool EndsTellIncrease(const Chunk& chunk, const CounterInfo& counter) {
  const Column& values = chunk.values;
  if (values.constant()) return true;
  return values.never_falls() && !Wraps(counter) &&
         !counter.IsSaturated(values.last());
}

}  // namespace rdmascope
