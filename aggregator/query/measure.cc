#include "aggregator/query/measure.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/text.h"

namespace rdmascope {
namespace {

// Whether `a` sees all that `b` counts, or overlaps with it.
bool SamePlace(const Series& a, const Series& b) {
  return a.device_id() == b.device_id() &&
         (a.port() == b.port() || a.port() == 0 || b.port() == 0) &&
         a.set().tenant() == b.set().tenant() && a.set().job() == b.set().job();
}

TimeRange Span(const std::vector<Sample>& samples) {
  const auto [first, last] = std::ranges::minmax(samples, {}, &Sample::time);
  return {first.time, last.time};
}

Feed::Ending EndingOf(const Feed& feed, const HostView& view) {
  const Sample& last = feed.samples.back();
  const bool succeeded = std::ranges::any_of(
      feed.outranked,
      [&](const TimeRange& better) { return better.last >= last.time; });
  if (succeeded || view.state() == v1::HOST_STATE_DEPARTED) return Feed::kOver;
  if (view.window().end - last.time <= last.track->max_gap_ms()) {
    return Feed::kAwaited;
  }
  // An owner that a live agent no longer lists holds nothing.
  const bool released = feed.series.scope() == scope::kResources &&
                        (last.value == 0 || !view.FellSilent());
  return released ? Feed::kOver : Feed::kLapsed;
}

absl::Status CheckUnambiguous(const Series& series,
                              const std::vector<Feed>& others) {
  for (const Feed& other : others) {
    if (other.series.scope() == series.scope() ||
        other.series.device_id() != series.device_id()) {
      continue;
    }
    return BadField("counter", "one device has ", Quoted(series.name()),
                    " in several scopes; name one, such as ",
                    Quoted(other.series.counter()), " or ",
                    Quoted(series.counter()));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Interval> Feed::OwnIntervals() const {
  std::vector<Interval> intervals = Intervals(samples, counter);
  for (const TimeRange& better : outranked) {
    std::erase_if(intervals, [&](const Interval& interval) {
      return interval.end > better.first && interval.start < better.last;
    });
  }
  return intervals;
}

bool Feed::CountsAt(UnixMs time) const {
  return std::ranges::none_of(outranked, [&](const TimeRange& better) {
    return time >= better.first &&
           time <= better.last + samples.back().track->max_gap_ms();
  });
}

void Feed::Report(const HostView& view, std::span<const Interval> intervals,
                  CoverageBuilder& coverage) const {
  coverage.AddIntervals(intervals);
  const bool missing =
      (ending == kLapsed && !view.FellSilent()) ||
      std::ranges::any_of(intervals, [&](const Interval& interval) {
        return interval.spans_gap && view.window().Contains(interval.end);
      });
  if (!missing) return;
  coverage.AddGap(
      view, absl::StrCat("readings of ", series.counter(), " on ",
                         view.DeviceName(series.device_id()), " are missing"));
}

std::string Measure::UnseenCounter() const {
  return absl::StrCat("counter: no host that was asked has ", Quoted(name_),
                      FindSignal(name_) != nullptr
                          ? ", but there is a signal of that name"
                          : "; GetHost lists a host's counters");
}

absl::StatusOr<Measure> Measure::Parse(const std::string& signal,
                                       const std::string& counter) {
  if (signal.empty() == counter.empty()) {
    return BadField("signal",
                    "give either a signal, such as \"tx_bytes\" (ListSignals "
                    "has them all), or a counter, such as \"np_cnp_sent\"");
  }
  Measure measure;
  if (!counter.empty()) {
    const size_t slash = counter.find('/');
    if (slash != std::string::npos) measure.scope_ = counter.substr(0, slash);
    measure.name_ = counter.substr(slash + 1);
    if (slash == 0 || measure.name_.empty()) {
      return BadField("counter", "must be NAME or SCOPE/NAME, as in GetHost");
    }
    return measure;
  }
  measure.signal_ = FindSignal(signal);
  if (measure.signal_ != nullptr) return measure;
  std::vector<absl::string_view> names;
  for (const SignalInfo& known : Signals()) names.push_back(known.name);
  return BadField("signal", UnknownChoice("signal", signal, names));
}

bool Measure::Wants(absl::string_view driver, absl::string_view scope,
                    absl::string_view name) const {
  if (signal_ != nullptr) {
    return LookUpCounter(driver, scope, name).signal == signal_;
  }
  return name == name_ && (scope_.empty() || scope == scope_);
}

Needs Measure::Required() const {
  // Stays empty, for any scope, if the catalogue does not know the counter.
  std::set<std::string> scopes;
  for (const CatalogEntry& entry : CatalogEntries()) {
    if (signal_ != nullptr ? entry.info.signal == signal_
                           : entry.name == name_) {
      scopes.emplace(entry.scope);
    }
  }
  if (!scope_.empty()) scopes = {scope_};
  return {.counter = std::bind_front(&Measure::Wants, *this),
          .scope = [scopes](absl::string_view scope) {
            return scopes.empty() || scopes.contains(std::string(scope));
          }};
}

absl::StatusOr<std::vector<Feed>> Measure::Feeds(
    const HostView& view,
    const std::function<bool(const Chunk&, const CounterInfo&)>& may_skip)
    const {
  std::vector<std::pair<CounterInfo, const Series*>> by_tier;
  for (const Series& series : view.series()) {
    if (!Wants(series.driver(), series.scope(), series.name()) ||
        !view.Wants(series.device(), series.port())) {
      continue;
    }
    CounterInfo counter = series.info();
    if (signal_ != nullptr) {
      counter.unit = signal_->unit;
    } else {
      counter.scale = 1;
      counter.tier = 0;
    }
    by_tier.emplace_back(counter, &series);
  }
  std::ranges::stable_sort(by_tier, {},
                           [](const auto& entry) { return entry.first.tier; });

  std::vector<Feed> feeds;
  for (const auto& entry : by_tier) {
    Feed feed{*entry.second, entry.first};
    if (signal_ == nullptr)
      RETURN_IF_ERROR(CheckUnambiguous(feed.series, feeds));
    for (const Feed& better : feeds) {
      if (better.counter.tier < feed.counter.tier &&
          SamePlace(better.series, feed.series)) {
        feed.outranked.push_back(Span(better.samples));
      }
    }
    const auto skippable = [&](const Chunk& chunk) {
      const TimeRange time = chunk.time();
      const auto splits = [&](const TimeRange& better) {
        return better.Overlaps(time) &&
               (time.first < better.first || time.last > better.last);
      };
      return may_skip(chunk, feed.counter) &&
             std::ranges::none_of(feed.outranked, splits);
    };
    ASSIGN_OR_RETURN(feed.samples, feed.series.Read(view.range(), skippable));
    if (feed.samples.empty()) continue;
    feed.ending = EndingOf(feed, view);
    feeds.push_back(std::move(feed));
  }
  return feeds;
}

}  // namespace rdmascope
