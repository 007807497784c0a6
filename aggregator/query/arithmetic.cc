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

bool IsPlausibleWrap(const Interval& wrap, int bits,
                     std::span<const Interval> earlier) {
  int sliver_bits = kWideSliverBits;
  for (auto past = earlier.rbegin();
       past != earlier.rend() && past->end >= wrap.start - kPaceMemoryMs;
       ++past) {
    if (past->outcome != Interval::kKnown) continue;
    if (wrap.rate() <= kPaceAllowance * past->rate()) return true;
    sliver_bits = kSliverBits;
  }
  return wrap.increase <= (uint64_t{1} << bits) >> sliver_bits;
}

// Whether the last sample leaps from zero back to where the counter lately was.
// A driver that fails to read can give zeros, and the leap would be a spike.
bool ReturnsFromZero(std::span<const Sample> samples) {
  const Sample& last = samples.back();
  if (last.value == 0) return false;
  size_t zeros = samples.size() - 1;
  while (zeros > 0 && samples[zeros - 1].value == 0) --zeros;
  if (zeros == samples.size() - 1 || zeros == 0) return false;
  const Sample& before = samples[zeros - 1];
  return last.value >= before.value && SameEpoch(*before.track, *last.track) &&
         last.time - before.time <= kPaceMemoryMs;
}

Interval Between(const Sample& a, const Sample& b, const CounterInfo& counter,
                 std::span<const Interval> earlier) {
  Interval interval{
      .start = std::min(a.time, b.time - 1), .end = b.time, .track = b.track};
  const auto with = [&](Interval::Outcome outcome) {
    interval.outcome = outcome;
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

  const bool gap = interval.spans_gap =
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
    Interval interval = Between(samples[i - 1], samples[i], counter, intervals);
    if (interval.outcome <= Interval::kGap &&
        ReturnsFromZero(samples.first(i + 1))) {
      interval.outcome = Interval::kUnknown;
    }
    intervals.push_back(interval);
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
