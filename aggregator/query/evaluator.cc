#include "aggregator/query/evaluator.h"

#include <algorithm>
#include <memory>
#include <mutex>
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

}  // namespace

// Finds the group that one of a host's counters is in at each time.
class Evaluator::Placer {
 public:
  // `users` is null if neither the filter nor the grouping needs it.
  Placer(Evaluator& evaluator, const HostView& view, const DeviceUsers* users)
      : evaluator_(evaluator),
        view_(view),
        users_(users),
        by_host_(users == nullptr && evaluator.grouping_.KeepsHostsWhole()) {}

  void TurnTo(const Series& series) {
    series_ = &series;
    if (!by_host_) Forget();
  }

  // Call it when a group is dropped.
  void Forget() { track_ = nullptr; }

  // Null if the filter or the page leaves it out.
  std::vector<StepSum>* At(const Track& track, UnixMs time) {
    size_t era = 0;
    if (users_ != nullptr) {
      const std::vector<UnixMs>& changes =
          users_->Changes(series_->device_id());
      era = std::ranges::upper_bound(changes, time) - changes.begin();
    }
    const bool same = by_host_ ? track_ != nullptr && track.host == track_->host
                               : &track == track_ && era == era_;
    if (!same) {
      track_ = &track;
      era_ = era;
      sums_ = Find(users_ != nullptr ? users_->At(track, time) : Users());
    }
    return sums_;
  }

 private:
  std::vector<StepSum>* Find(const Users& users) {
    const bool wanted =
        view_.WantsLabels(*track_->host) && WantsAny(view_.filter(), users);
    if (!wanted) return nullptr;
    const Member member{view_,           *track_->host,
                        *track_->device, series_->port(),
                        users,           series_->set().instance()};
    SortKey& key = evaluator_.key_;
    key.Clear();
    evaluator_.grouping_.AppendKey(member, key);
    if (evaluator_.page_ != nullptr && evaluator_.page_->Passed(key.bytes())) {
      return nullptr;
    }
    // A host's counters mostly come in the order of their groups.
    auto& groups = evaluator_.groups_;
    Group& group = groups.try_emplace(groups.end(), key.bytes())->second;
    group.steps.resize(evaluator_.steps_.count());
    group.simulated |= track_->host->simulated();
    return &group.steps;
  }

  Evaluator& evaluator_;
  const HostView& view_;
  const DeviceUsers* users_;
  const bool by_host_;
  const Series* series_ = nullptr;
  // What the last call was about, and its answer.
  const Track* track_ = nullptr;
  size_t era_ = 0;
  std::vector<StepSum>* sums_ = nullptr;
};

Evaluator::Evaluator(Measure measure, Grouping grouping, Steps steps)
    : measure_(std::move(measure)),
      grouping_(std::move(grouping)),
      steps_(steps),
      tallies_(steps) {
  for (int64_t index = 0; index < steps.count(); ++index) {
    step_starts_.push_back(steps.At(index).start);
  }
}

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
  NoteUnit(unit);
  if (kind != CounterKind::kGauge || function_ == Function::kGauge) {
    return absl::OkStatus();
  }
  return BadField("function", Quoted(name), " is a level, so it has no ",
                  FunctionName(), "; valid: gauge");
}

void Evaluator::NoteUnit(absl::string_view unit) {
  unit_ = !unit_ || *unit_ == unit ? std::string(unit) : "";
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
                                            const Page* page, Sink sink) {
  page_ = page;
  needs_users_ = grouping_.HasOwners() || FiltersOwners(filter);
  Needs needs = measure_.Required();
  if (needs_users_) {
    Needs users = DeviceUsers::Required();
    // Traces name their own owners. The counters still tell a tenant with no
    // events from a mistyped one.
    if (measure_.traced()) users.scope = nullptr;
    needs.Include(users);
  }
  const bool done_with_host = page == nullptr && grouping_.Has("host");
  std::mutex sinking;
  const auto add_host = [&](Evaluator* to, const HostView& view,
                            CoverageBuilder& coverage) {
    RETURN_IF_ERROR(to->AddHost(view, coverage));
    if (done_with_host) {
      const std::lock_guard lock(sinking);
      to->HandOver(sink);
    }
    return absl::OkStatus();
  };

  // Or each part might settle on a function of its own.
  QueryContext shared = context;
  if (!function_) shared.threads = 1;
  const Evaluator blank = *this;
  std::vector<std::unique_ptr<Evaluator>> helpers(shared.threads);
  FleetScan scan(shared, filter, steps_.window());
  grouping_.ExpectLabels(scan);
  RETURN_IF_ERROR(scan.RunInParts(needs, [&](size_t part) {
    if (part != 0) helpers[part] = std::make_unique<Evaluator>(blank);
    return std::bind_front(add_host, part == 0 ? this : helpers[part].get());
  }));
  for (const std::unique_ptr<Evaluator>& helper : helpers) {
    if (helper != nullptr) Join(*helper);
  }
  RETURN_IF_ERROR(Budget::CheckGroups(groups_done_ + groups_.size()));
  HandOver(sink);
  // The unit is settled by the first counter that is found.
  if (!unit_) scan.coverage().Warn(measure_.UnseenCounter());
  return scan.coverage().Finish();
}

void Evaluator::HandOver(Sink sink) {
  for (const auto& [key, group] : groups_) sink(key, group);
  groups_done_ += groups_.size();
  groups_.clear();
}

// The cut-off only ever falls, so a group that is dropped never returns, and
// one that a part has dropped is dropped from the whole.
bool Evaluator::KeepToPage() {
  const size_t before = groups_.size();
  while (page_ != nullptr && groups_.size() > page_->size() + 1) {
    groups_.erase(std::prev(groups_.end()));
  }
  return groups_.size() != before;
}

void Evaluator::Join(Evaluator& helper) {
  if (helper.unit_) NoteUnit(*helper.unit_);
  groups_done_ += helper.groups_done_;
  groups_.merge(helper.groups_);
  for (const auto& [key, more] : helper.groups_) {
    Group& group = groups_.at(key);
    group.simulated |= more.simulated;
    for (size_t step = 0; step < more.steps.size(); ++step) {
      group.steps[step].Join(more.steps[step]);
    }
  }
  KeepToPage();
}

std::vector<UnixMs> Evaluator::CutsWith(const HostView& view,
                                        const DeviceUsers& users) const {
  std::vector<UnixMs> cuts = step_starts_;
  const std::string* device_id = nullptr;
  for (const Series& series : view.series()) {
    if (device_id != nullptr && *device_id == series.device_id()) continue;
    device_id = &series.device_id();
    for (const UnixMs change : users.Changes(*device_id)) {
      if (steps_.window().Contains(change - 1)) cuts.push_back(change - 1);
    }
  }
  std::ranges::sort(cuts);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  return cuts;
}

absl::Status Evaluator::AddHost(const HostView& view,
                                CoverageBuilder& coverage) {
  std::optional<DeviceUsers> users;
  std::vector<UnixMs> cuts;
  if (needs_users_) {
    ASSIGN_OR_RETURN(users, DeviceUsers::Of(view));
    cuts = CutsWith(view, *users);
  }
  const auto may_skip = [&](const Chunk& chunk, const CounterInfo& counter) {
    return function_ == Function::kGauge || EndsTellIncrease(chunk, counter);
  };
  ASSIGN_OR_RETURN(const auto feeds,
                   measure_.Feeds(view, may_skip, users ? cuts : step_starts_));
  if (feeds.empty()) coverage.AddHostWithoutSignal(view);

  Placer placer(*this, view, users ? &*users : nullptr);
  for (const Feed& feed : feeds) {
    // What holds for a signal was checked when it was parsed.
    if (measure_.signal() == nullptr) {
      RETURN_IF_ERROR(
          Adopt(feed.series.name(), feed.counter.kind, feed.counter.unit));
    }
    if (feed.witness && grouping_.Has("instance")) continue;
    placer.TurnTo(feed.series);
    if (function_ == Function::kGauge) {
      feed.Report(view, {}, coverage);
      AddLevels(feed, view.state() == v1::HOST_STATE_ACTIVE, placer);
    } else {
      const std::vector<Interval> intervals = feed.OwnIntervals();
      feed.Report(view, intervals, coverage);
      AddCounts(feed, intervals, placer);
    }
    if (KeepToPage()) placer.Forget();
    RETURN_IF_ERROR(Budget::CheckGroups(groups_done_ + groups_.size()));
    if (steps_.count() > 1) RETURN_IF_ERROR(Budget::CheckWanted());
  }
  return absl::OkStatus();
}

void Evaluator::AddCounts(const Feed& feed,
                          const std::vector<Interval>& intervals,
                          Placer& placer) {
  std::vector<StepSum>* group = nullptr;
  for (const Interval& interval : intervals) {
    const int64_t last = steps_.IndexOf(interval.end);
    group = last < 0 ? nullptr : placer.At(*interval.track, interval.end);
    if (last < 0) continue;
    for (int64_t index =
             std::max<int64_t>(0, steps_.IndexOf(interval.start + 1));
         index <= last; ++index) {
      tallies_.At(index).Add(interval, group);
    }
  }
  // After its last reading the counter is unknown, not zero.
  if (group != nullptr && feed.ending != Feed::kOver) {
    const UnixMs last_read = intervals.back().end;
    for (int64_t index = steps_.IndexOf(last_read); index < steps_.count();
         ++index) {
      const Window step = steps_.At(index);
      if (feed.ending == Feed::kAwaited && step.Contains(last_read)) {
        tallies_.At(index).LivesThrough();
      } else if (step.end > last_read) {
        tallies_.At(index).MarkPartial(group);
      }
    }
  }
  tallies_.Deliver(*function_, feed.counter.scale);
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
    if (auto* group = placer.At(*sample->track, sample->time)) {
      (*group)[index].Add(Function::kGauge, step, share);
    }
  }
}

}  // namespace rdmascope
