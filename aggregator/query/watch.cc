#include "aggregator/query/watch.h"

#include <algorithm>

#include "common/catalog/trace_scopes.h"

namespace rdmascope {
namespace {

// What an inventory says of one scope.
enum class Sight { kNoDevice, kNoSource, kBlind, kWatching };

Sight SightOf(const Inventory& inventory, absl::string_view device_id,
              absl::string_view scope, absl::string_view counter) {
  const auto device = std::ranges::find_if(
      inventory.devices,
      [&](const auto& one) { return one->id() == device_id; });
  const bool whole_host = device_id.empty();
  if (!whole_host && device == inventory.devices.end()) return Sight::kNoDevice;

  const TraceScope* traced = FindTraceScope(scope);
  const auto matters = [&](const v1::Problem& problem) {
    return !problem.recovered() &&
           (problem.scope().empty() || problem.scope() == scope ||
            (traced != nullptr && problem.scope() == traced->witness_scope)) &&
           (problem.counter().empty() || problem.counter() == counter) &&
           (problem.device().empty() || whole_host ||
            problem.device() == (*device)->name());
  };
  Sight sight = Sight::kNoSource;
  for (const v1::SourceStatus& source : inventory.sources) {
    if (std::ranges::count(ScopesOf(source), scope) == 0) continue;
    const bool blind =
        IsDown(source) || std::ranges::any_of(source.problems(), matters);
    sight = std::max(sight, blind ? Sight::kBlind : Sight::kWatching);
  }
  return sight;
}

bool FollowsOn(const Presence& before, const Presence& after) {
  return before.farewell == v1::FAREWELL_UNSPECIFIED &&
         before.inventory->host->boot_id() ==
             after.inventory->host->boot_id() &&
         after.time.first - before.time.last <= before.inventory->max_gap_ms();
}

// The samples, from the first, that count from one start.
std::span<const Sample> FirstStint(std::span<const Sample> samples) {
  const Track& track = *samples.front().track;
  return {samples.begin(),
          std::ranges::find_if(samples, [&](const Sample& sample) {
            return !SameEpoch(track, *sample.track) ||
                   track.set.start_us() != sample.track->set.start_us();
          })};
}

// The sample that the set would have given at its start.
Sample Origin(const Sample& first) {
  const int64_t age_us =
      std::max<int64_t>(1000, first.monotonic_us - first.track->set.start_us());
  return {first.time - age_us / 1000, first.monotonic_us - age_us, 0,
          first.track};
}

// Such a set may drop out of the agent's list and return, with nothing amiss.
bool ListedOnlyAtTimes(const Track& track) {
  const TraceScope* traced = FindTraceScope(track.layout->scope());
  return traced != nullptr && !traced->witness_scope.empty();
}

void AddIdle(const TimeSet& times, Interval::Outcome outcome, bool missing,
             std::span<const Sample> samples,
             std::vector<Interval>& intervals) {
  for (const Window& part : times.parts()) {
    const auto next = std::ranges::lower_bound(
        samples.first(samples.size() - 1), part.end, {}, &Sample::time);
    intervals.push_back(
        {.start = part.start,
         .end = part.end,
         .outcome = outcome,
         .spans_gap = missing,
         .seconds = static_cast<double>(part.length_ms()) / 1000,
         .track = next->track});
  }
}

}  // namespace

bool IsDown(const v1::SourceStatus& source) {
  return source.state() == v1::SOURCE_STATE_UNAVAILABLE ||
         source.state() == v1::SOURCE_STATE_DISABLED;
}

std::vector<absl::string_view> ScopesOf(const v1::SourceStatus& source) {
  std::vector<absl::string_view> scopes;
  for (const TraceScope& traced : kTraceScopes) {
    if (traced.source == source.source()) scopes.push_back(traced.name);
  }
  const bool traces = !scopes.empty();
  for (const std::string& scope : source.scopes()) {
    if (!traces || !IsResourceScope(scope)) scopes.emplace_back(scope);
  }
  return scopes;
}

Watch::Watch(const HostView& view, absl::string_view device_id,
             absl::string_view scope, absl::string_view counter)
    : window_(view.window()) {
  std::map<const Inventory*, Sight> sights;
  Sight best = Sight::kNoSource;
  for (const Presence* stretch : view.stretches()) {
    const auto [entry, is_new] = sights.try_emplace(stretch->inventory.get());
    if (is_new)
      entry->second = SightOf(*entry->first, device_id, scope, counter);
    best = std::max(best, entry->second);
  }
  // If no source ever claims the scope, the sets are all there is to go by.
  const Sight least = std::min(best, Sight::kBlind);

  TimeSet present;
  const Presence* furthest = nullptr;
  for (const Presence* stretch : view.stretches()) {
    const Inventory& inventory = *stretch->inventory;
    const Sight sight = sights.at(&inventory);
    if (sight < least) continue;
    const auto [first, last] = stretch->time;
    if (furthest != nullptr) {
      (FollowsOn(*furthest, *stretch) ? present : away_)
          .Add({furthest->time.last, first});
    }
    if (furthest == nullptr || last >= furthest->time.last) furthest = stretch;
    present.Add({first, last});
    if (sight == Sight::kBlind) {
      const int64_t interval_ms = IntervalMs(*inventory.host);
      blind_.Add({first - interval_ms, last + interval_ms});
    }
    // A farewell has no sets.
    const bool ends_in_tick =
        last <= window_.end && stretch->farewell == v1::FAREWELL_UNSPECIFIED;
    last_tick_ = std::max(
        last_tick_, ends_in_tick
                        ? last
                        : std::min(last, window_.end) - inventory.max_gap_ms());
  }
  watched_ = present.Without(blind_).Within(window_);
  blind_ = blind_.Without(blind_.Without(present)).Within(window_);
  away_ = away_.Within(window_);
}

bool Watch::EndedAt(const Sample& last) const {
  const Track& track = *last.track;
  const bool every_tick = track.interval_ms() == IntervalMs(*track.host);
  return last_tick_ - last.time > (every_tick ? 0 : track.max_gap_ms());
}

std::vector<Interval> Watch::Intervals(std::span<const Sample> samples,
                                       const CounterInfo& counter) const {
  std::vector<Interval> intervals;
  if (samples.empty()) return intervals;
  const bool ended = EndedAt(samples.back());
  if (ended && samples.back().time <= window_.start) return intervals;

  TimeSet listed;
  TimeSet unread;  // From a start to a first reading that came long after.
  for (std::span<const Sample> rest = samples; !rest.empty();) {
    const std::span<const Sample> read = FirstStint(rest);
    rest = rest.subspan(read.size());
    const Track& track = *read.front().track;
    std::vector<Sample> stint;
    const Sample origin = Origin(read.front());
    if (read.front().time - origin.time <= track.max_gap_ms()) {
      stint.push_back(origin);
    } else {
      unread.Add({origin.time, read.front().time});
    }
    stint.insert(stint.end(), read.begin(), read.end());
    // Probes over their budget take short looks, each a set of its own.
    const bool is_look = blind_.Overlaps({origin.time, origin.time + 1});
    const bool sporadic = ListedOnlyAtTimes(track);
    for (Interval interval : rdmascope::Intervals(stint, counter)) {
      const Window time{interval.start, interval.end};
      listed.Add(time);
      // Probes that are off count nothing, which is not to say that nothing
      // happened.
      const bool blind = blind_.Overlaps(time);
      if (blind && !is_look && interval.increase == 0)
        interval.outcome = Interval::kUnknown;
      if (blind || sporadic) interval.spans_gap = false;
      intervals.push_back(interval);
    }
  }

  TimeSet unlisted = watched_.Without(listed);
  if (!ended) unlisted = unlisted.Within({window_.start, samples.back().time});
  const TimeSet idle = unlisted.Without(unread);
  TimeSet unknown = away_.Without(listed);
  unknown.Add(blind_);
  AddIdle(idle, Interval::kKnown, /*missing=*/false, samples, intervals);
  AddIdle(unlisted.Without(idle), Interval::kUnknown, /*missing=*/true, samples,
          intervals);
  AddIdle(unknown, Interval::kUnknown, /*missing=*/false, samples, intervals);
  std::ranges::stable_sort(intervals, {}, &Interval::end);
  return intervals;
}

const Watch& Watches::Of(const Series& series, absl::string_view scope) {
  if (watches_.empty()) {
    for (const Presence* stretch : view_.stretches()) {
      for (const v1::SourceStatus& source : stretch->inventory->sources) {
        for (const v1::Problem& problem : source.problems()) {
          singled_out_.insert(problem.counter());
        }
      }
    }
  }
  absl::string_view counter = series.name();
  if (!singled_out_.contains(counter)) counter = "";
  return watches_
      .try_emplace({series.device_id(), scope, counter}, view_,
                   series.device_id(), scope, counter)
      .first->second;
}

std::vector<Interval> Watches::Intervals(const Series& series,
                                         std::span<const Sample> samples) {
  return series.has_start()
             ? Of(series, series.scope()).Intervals(samples, series.info())
             : rdmascope::Intervals(samples, series.info());
}

}  // namespace rdmascope
