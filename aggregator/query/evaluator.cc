#include "aggregator/query/evaluator.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "aggregator/query/budget.h"
#include "aggregator/query/counter_kind.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// In the order of Function.
constexpr absl::string_view kFunctions[] = {"rate", "increase", "gauge"};

constexpr absl::string_view kUsualGroups[] = {"host", "device", "port"};
constexpr absl::string_view kValidGroups[] = {
    "host", "device", "port", "driver", "tenant", "job", "instance", "fleet"};

// One counter's intervals in one step, and the groups that they went to.
class Tally {
 public:
  // `group` is null for time that the filter or the page leaves out.
  void Add(const Interval& interval, Window step, Evaluator::Group* group) {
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
      return MarkPartial(group);
    }
    const auto increase = static_cast<double>(interval.increase);
    known_seconds_ += part * interval.seconds;
    Portion& portion = portions_[group];
    portion.overlapping = portion.overlapping.value_or(0) + part * increase;
    // The time in which a set was not listed may be many steps long.
    if (step.Contains(interval.end) ||
        (interval.increase == 0 && interval.track->set.start_us() != 0)) {
      portion.ended = portion.ended.value_or(0) + increase;
    }
  }

  void MarkPartial(Evaluator::Group* group) { portions_[group].partial = true; }

  // The counter goes on, though its next reading has not come.
  void LivesThrough(Window step) { share_.alive.last = step.end; }

  // A group's rate is its increase over all of the counter's known time, so the
  // rates of the groups that it passed through add up to its own.
  void Deliver(Function function, double scale, Window step,
               int64_t index) const {
    for (const auto& [group, portion] : portions_) {
      if (group == nullptr) continue;
      Share share = share_;
      share.partial = portion.partial;
      if (function == Function::kIncrease && portion.ended) {
        share.value = *portion.ended * scale;
      } else if (function == Function::kRate && portion.overlapping) {
        share.value = *portion.overlapping / known_seconds_ * scale;
      }
      group->steps[index].Add(function, step, share);
    }
  }

 private:
  struct Portion {
    std::optional<double> overlapping;
    // Whole intervals only, so that increases are exact and add up over steps.
    std::optional<double> ended;
    bool partial = false;
  };

  Share share_{.alive = {std::numeric_limits<UnixMs>::max(), 0}};
  double known_seconds_ = 0;
  std::map<Evaluator::Group*, Portion> portions_;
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
        view_.WantsLabels(*track_->host) && WantsAny(view_.filter(), users);
    if (!wanted) return nullptr;
    const Member member{view_,           *track_->host,
                        *track_->device, series_.port(),
                        users,           series_.set().instance()};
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
    function_ = CountsUp(kind) ? Function::kRate : Function::kGauge;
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
    Needs users = DeviceUsers::Required();
    // Traces name their own owners. The counters still tell a tenant with no
    // events from a mistyped one.
    if (measure_.traced()) users.scope = nullptr;
    needs.Include(users);
  }
  FleetScan scan(context, filter, steps_.window());
  RETURN_IF_ERROR(scan.Run(needs, [&](const HostView& view) {
    return AddHost(view, scan.coverage());
  }));
  // The unit is settled by the first counter that is found.
  if (!unit_) scan.coverage().Warn(measure_.UnseenCounter());
  grouping_.WarnOfUnseenLabels(scan);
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
    if (feed.witness && grouping_.Has("instance")) continue;
    Placer placer(*this, view, feed.series, users ? &*users : nullptr);
    if (function_ == Function::kGauge) {
      feed.Report(view, {}, coverage);
      AddLevels(feed, view.state() == v1::HOST_STATE_ACTIVE, placer);
    } else {
      const std::vector<Interval> intervals = feed.OwnIntervals();
      feed.Report(view, intervals, coverage);
      AddCounts(feed, intervals, placer);
    }
    // The cut-off only ever falls, so a group that is dropped never returns.
    while (page_ != nullptr && groups_.size() > page_->size() + 1) {
      groups_.erase(std::prev(groups_.end()));
    }
    RETURN_IF_ERROR(Budget::CheckGroups(groups_.size()));
    RETURN_IF_ERROR(Budget::CheckWanted());
  }
  return absl::OkStatus();
}

void Evaluator::AddCounts(const Feed& feed,
                          const std::vector<Interval>& intervals,
                          Placer& placer) {
  std::map<int64_t, Tally> tallies;
  Group* group = nullptr;
  for (const Interval& interval : intervals) {
    const int64_t last = steps_.IndexOf(interval.end);
    group = last < 0 ? nullptr : placer.At(*interval.track, interval.end);
    for (int64_t index =
             std::max<int64_t>(0, steps_.IndexOf(interval.start + 1));
         index <= last; ++index) {
      tallies[index].Add(interval, steps_.At(index), group);
    }
  }
  // After its last reading the counter is unknown, not zero.
  if (group != nullptr && feed.ending != Feed::kOver) {
    const UnixMs last_read = intervals.back().end;
    for (int64_t index = steps_.IndexOf(last_read); index < steps_.count();
         ++index) {
      const Window step = steps_.At(index);
      if (feed.ending == Feed::kAwaited && step.Contains(last_read)) {
        tallies[index].LivesThrough(step);
      } else if (step.end > last_read) {
        tallies[index].MarkPartial(group);
      }
    }
  }
  for (const auto& [index, tally] : tallies) {
    tally.Deliver(*function_, feed.counter.scale, steps_.At(index), index);
  }
}

void Evaluator::AddLevels(const Feed& feed, bool host_active, Placer& placer) {
  const std::vector<Sample>& samples = feed.samples;
  // Each step's last sample, or else an earlier one that still stands at its
  // end.
  std::vector<const Sample*> latest(steps_.count());
  for (size_t i = 0; i < samples.size(); ++i) {
    const TimeRange hold = Hold(samples, i);
    const int64_t own = steps_.IndexOf(hold.first);
    for (int64_t index = std::max<int64_t>(0, own);
         index < steps_.count() &&
         (index == own || steps_.At(index).end <= hold.last);
         ++index) {
      latest[index] = &samples[i];
    }
  }
  const Sample* sample = nullptr;
  for (int64_t index = 0; index < steps_.count(); ++index) {
    const Window step = steps_.At(index);
    if (latest[index] != nullptr) sample = latest[index];
    if (sample == nullptr || !feed.CountsAt(step.end) ||
        !feed.CountsAt(sample->time)) {
      continue;
    }
    Share share{.alive = {sample->time, sample->time},
                .slack_ms = sample->track->max_gap_ms()};
    const bool last = sample == &samples.back();
    // The last level of a host that fell silent is the best there is. That of a
    // counter which a live host no longer reads is not.
    const bool dropped =
        last && host_active && step.end - sample->time > share.slack_ms;
    if (latest[index] != nullptr && !dropped) {
      share.value = static_cast<double>(sample->value) * feed.counter.scale;
      share.partial = feed.counter.IsSaturated(sample->value);
    } else if (last ? feed.ending == Feed::kLapsed
                    : !feed.watch &&
                          (sample->value != 0 ||
                           feed.series.scope() != scope::kResources)) {
      share.partial = true;
    } else {
      continue;
    }
    if (Group* group = placer.At(*sample->track, sample->time)) {
      group->steps[index].Add(Function::kGauge, step, share);
    }
  }
}

}  // namespace rdmascope
