#include "aggregator/query/evaluator.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// In the order of Function.
constexpr absl::string_view kFunctions[] = {"rate", "increase", "gauge"};

constexpr absl::string_view kUsualGroups[] = {"host", "device", "port"};
constexpr absl::string_view kValidGroups[] = {
    "host", "device", "port", "driver", "tenant", "job", "fleet"};

// One counter's intervals in one step.
class Tally {
 public:
  void Add(const Interval& interval, Window step) {
    const TimeRange overlap{std::max(interval.start, step.start),
                            std::min(interval.end, step.end)};
    share_.alive = {std::min(share_.alive.first, overlap.first),
                    std::max(share_.alive.last, overlap.last)};
    share_.slack_ms = std::max(share_.slack_ms, interval.track->max_gap_ms());
    const double part = static_cast<double>(overlap.last - overlap.first) /
                        static_cast<double>(interval.end - interval.start);
    // A gap's increase cannot be spread over steps.
    if (interval.outcome != Interval::kKnown &&
        (interval.outcome != Interval::kGap || part < 1)) {
      MarkPartial();
      return;
    }
    const auto increase = static_cast<double>(interval.increase);
    overlapping_increase_ += part * increase;
    overlapping_seconds_ += part * interval.seconds;
    if (step.Contains(interval.end)) {
      ended_increase_ = ended_increase_.value_or(0) + increase;
    }
  }

  void MarkPartial() { share_.partial = true; }

  Share ToShare(Function function, double scale) const {
    Share share = share_;
    if (function == Function::kIncrease && ended_increase_) {
      share.value = *ended_increase_ * scale;
    } else if (function == Function::kRate && overlapping_seconds_ > 0) {
      share.value = overlapping_increase_ / overlapping_seconds_ * scale;
    }
    return share;
  }

 private:
  Share share_{.alive = {std::numeric_limits<UnixMs>::max(), 0}};
  double overlapping_increase_ = 0;
  double overlapping_seconds_ = 0;
  // Whole intervals only, so that increases are exact and add up over steps.
  std::optional<double> ended_increase_;
};

}  // namespace

// Finds the group that one counter is in at each time.
class Evaluator::Placer {
 public:
  // `users` is null if neither the filter nor the grouping needs it.
  Placer(Evaluator& evaluator, const HostView& view, const Series& series,
         const DeviceUsers* users)
      : evaluator_(evaluator), view_(view), series_(series), users_(users) {}

  // Null if the filter or the page leaves it out.
  Group* At(const Track& track, UnixMs time) {
    size_t era = 0;
    if (users_ != nullptr) {
      const std::vector<UnixMs>& changes = users_->Changes(series_.device_id());
      era = std::ranges::upper_bound(changes, time) - changes.begin();
    }
    if (&track != track_ || era != era_) {
      track_ = &track;
      era_ = era;
      group_ = Find(users_ != nullptr ? users_->At(track, time) : Users());
    }
    return group_;
  }

 private:
  Group* Find(const Users& users) {
    const bool wanted =
        view_.WantsLabels(*track_->host) && WantsAny(view_, users);
    if (!wanted) return nullptr;
    const Member member{view_, *track_->host, *track_->device, series_.port(),
                        users};
    const std::string key = evaluator_.grouping_.Key(member);
    if (evaluator_.page_ != nullptr && evaluator_.page_->Passed(key)) {
      return nullptr;
    }
    Group& group = evaluator_.groups_[key];
    if (group.steps.empty()) {
      evaluator_.grouping_.Describe(member, group.description);
      group.steps.resize(evaluator_.steps_.count());
    }
    group.simulated |= track_->host->simulated();
    return &group;
  }

  Evaluator& evaluator_;
  const HostView& view_;
  const Series& series_;
  const DeviceUsers* users_;
  // What the last call was about, and its answer.
  const Track* track_ = nullptr;
  size_t era_ = 0;
  Group* group_ = nullptr;
};

absl::StatusOr<Evaluator> Evaluator::Parse(const std::string& signal,
                                           const std::string& counter,
                                           const std::string& function,
                                           const Grouping::Names& group_by,
                                           Steps steps) {
  ASSIGN_OR_RETURN(Measure measure, Measure::Parse(signal, counter));
  ASSIGN_OR_RETURN(Grouping grouping,
                   Grouping::Parse(group_by, kUsualGroups, kValidGroups));
  Evaluator evaluator(std::move(measure), std::move(grouping), steps);
  if (!function.empty()) {
    const auto* found =
        std::ranges::find(kFunctions, absl::string_view(function));
    if (found == std::end(kFunctions)) {
      return BadField("function",
                      UnknownChoice("function", function, kFunctions));
    }
    evaluator.function_ = static_cast<Function>(found - kFunctions);
  }
  if (const SignalInfo* known = evaluator.measure_.signal()) {
    RETURN_IF_ERROR(evaluator.Adopt(known->name, known->kind, known->unit));
  }
  return evaluator;
}

absl::Status Evaluator::Adopt(absl::string_view name, CounterKind kind,
                              absl::string_view unit) {
  if (!function_) {
    const bool counts =
        kind == CounterKind::kCumulative || kind == CounterKind::kSaturating;
    function_ = counts ? Function::kRate : Function::kGauge;
  }
  unit_ = !unit_ || *unit_ == unit ? std::string(unit) : "";
  if (kind != CounterKind::kGauge || function_ == Function::kGauge) {
    return absl::OkStatus();
  }
  return BadField("function", Quoted(name), " is a level, so it has no ",
                  FunctionName(), "; valid: gauge");
}

std::string Evaluator::FunctionName() const {
  return function_ ? std::string(kFunctions[static_cast<int>(*function_)]) : "";
}

std::string Evaluator::Unit() const {
  const std::string unit = unit_.value_or("");
  return function_ == Function::kRate ? unit + "/s" : unit;
}

absl::StatusOr<v1::Coverage> Evaluator::Run(const QueryContext& context,
                                            const v1::Filter& filter,
                                            const Page* page) {
  page_ = page;
  Needs needs = measure_.Required();
  if (grouping_.HasOwners() || FiltersOwners(filter)) {
    needs.Include(DeviceUsers::Required());
  }
  FleetScan scan(context, filter, steps_.window());
  RETURN_IF_ERROR(scan.Run(needs, [&](const HostView& view) {
    RETURN_IF_ERROR(AddHost(view, scan.coverage()));
    // The cut-off only ever falls, so a group that is dropped never returns.
    while (page != nullptr && groups_.size() > page->size() + 1) {
      groups_.erase(std::prev(groups_.end()));
    }
    return absl::OkStatus();
  }));
  return scan.coverage().Finish();
}

absl::Status Evaluator::AddHost(const HostView& view,
                                CoverageBuilder& coverage) {
  std::optional<DeviceUsers> users;
  if (grouping_.HasOwners() || FiltersOwners(view.filter())) {
    ASSIGN_OR_RETURN(users, DeviceUsers::Of(view));
  }
  // A chunk need not be decoded if all of it goes to one step of one group.
  const auto may_skip = [&](const Chunk& chunk, const CounterInfo& counter) {
    const TimeRange time = chunk.time();
    if (users) {
      const auto& changes = users->Changes(chunk.track->device->id());
      const auto next = std::ranges::upper_bound(changes, time.first);
      if (next != changes.end() && *next <= time.last) return false;
    }
    return steps_.IndexOf(time.first) == steps_.IndexOf(time.last) &&
           (function_ == Function::kGauge || EndsTellIncrease(chunk, counter));
  };
  ASSIGN_OR_RETURN(const auto feeds, measure_.Feeds(view, may_skip));
  if (feeds.empty()) coverage.AddHostWithoutSignal(view);

  for (const Feed& feed : feeds) {
    RETURN_IF_ERROR(
        Adopt(feed.series.name(), feed.counter.kind, feed.counter.unit));
    Placer placer(*this, view, feed.series, users ? &*users : nullptr);
    if (function_ == Function::kGauge) {
      AddLevels(feed, placer);
    } else {
      const std::vector<Interval> intervals = feed.OwnIntervals();
      coverage.AddIntervals(intervals);
      AddCounts(feed, intervals, view.FellSilent(), placer);
    }
  }
  return absl::OkStatus();
}

void Evaluator::AddCounts(const Feed& feed,
                          const std::vector<Interval>& intervals,
                          bool fell_silent, Placer& placer) {
  absl::flat_hash_map<std::pair<Group*, int64_t>, Tally> tallies;
  Group* group = nullptr;
  for (const Interval& interval : intervals) {
    const int64_t last = steps_.IndexOf(interval.end);
    group = last < 0 ? nullptr : placer.At(*interval.track, interval.end);
    if (group == nullptr) continue;
    for (int64_t step =
             std::max<int64_t>(0, steps_.IndexOf(interval.start + 1));
         step <= last; ++step) {
      tallies[{group, step}].Add(interval, steps_.At(step));
    }
  }
  // After its last reading the counter is unknown, not zero: for good if the
  // host fell silent, else in any step that ends before the next reading.
  if (group != nullptr) {
    const Interval& last = intervals.back();
    for (int64_t index = steps_.IndexOf(last.end); index < steps_.count();
         ++index) {
      const Window step = steps_.At(index);
      const bool awaited = step.start >= last.end &&
                           step.end - last.end <= last.track->max_gap_ms();
      if (fell_silent ? step.end > last.end : awaited) {
        tallies[{group, index}].MarkPartial();
      }
    }
  }
  for (const auto& [place, sum] : tallies) {
    place.first->steps[place.second].Add(
        *function_, steps_.At(place.second),
        sum.ToShare(*function_, feed.counter.scale));
  }
}

void Evaluator::AddLevels(const Feed& feed, Placer& placer) {
  // Each step's last sample, or else an earlier one that still stands at its
  // end.
  std::map<int64_t, const Sample*> latest;
  for (size_t i = 0; i < feed.samples.size(); ++i) {
    const TimeRange hold = Hold(feed.samples, i);
    const int64_t own = steps_.IndexOf(hold.first);
    for (int64_t step = std::max<int64_t>(0, own);
         step < steps_.count() &&
         (step == own || steps_.At(step).end <= hold.last);
         ++step) {
      latest[step] = &feed.samples[i];
    }
  }
  for (const auto& [index, sample] : latest) {
    const Window step = steps_.At(index);
    if (!feed.CountsAt(step.end) || !feed.CountsAt(sample->time)) continue;
    Group* group = placer.At(*sample->track, sample->time);
    if (group == nullptr) continue;
    Share share{
        .value = static_cast<double>(sample->value) * feed.counter.scale,
        .partial = feed.counter.IsSaturated(sample->value),
        .alive = {sample->time, sample->time},
        .slack_ms = sample->track->max_gap_ms()};
    group->steps[index].Add(Function::kGauge, step, share);
  }
}

}  // namespace rdmascope
