#include "aggregator/query/measure.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "common/catalog/trace_scopes.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// Whether `a` sees all that `b` counts, or overlaps with it.
bool SamePlace(const Series& a, const Series& b) {
  return a.device_id() == b.device_id() &&
         (a.port() == b.port() || a.port() == 0 || b.port() == 0) &&
         a.set().tenant() == b.set().tenant() && a.set().job() == b.set().job();
}

// When a feed speaks for its place. A count does so across its gaps, whose
// increase it knows; a level does not.
void AddSpans(const Feed& feed, std::vector<TimeRange>& spans) {
  if (feed.counter.kind != CounterKind::kGauge) {
    const auto [first, last] =
        std::ranges::minmax(feed.samples, {}, &Sample::time);
    spans.push_back({first.time, last.time});
    return;
  }
  const Sample* before = nullptr;
  for (const Sample& sample : feed.samples) {
    if (before != nullptr && sample.time >= before->time &&
        (sample.after_skip ||
         sample.time - before->time <= before->track->max_gap_ms())) {
      spans.back().last = sample.time;
    } else {
      spans.push_back({sample.time, sample.time});
    }
    before = &sample;
  }
}

Feed::Ending EndingOf(const Feed& feed, const HostView& view) {
  const Sample& last = feed.samples.back();
  const bool succeeded = std::ranges::any_of(
      feed.outranked,
      [&](const TimeRange& better) { return better.last >= last.time; });
  if (succeeded || view.state() == v1::HOST_STATE_DEPARTED) return Feed::kOver;
  if (feed.watch) return view.FellSilent() ? Feed::kLapsed : Feed::kAwaited;
  if (view.window().end - last.time <= last.track->max_gap_ms()) {
    return Feed::kAwaited;
  }
  // An owner that a live agent no longer lists holds nothing.
  const bool released = (feed.series.scope() == scope::kResources ||
                         feed.series.scope() == scope::kCgroup) &&
                        (last.value == 0 || !view.FellSilent());
  return released ? Feed::kOver : Feed::kLapsed;
}

absl::Status CheckUnambiguous(const Series& series,
                              const std::vector<Feed>& others) {
  for (const Feed& other : others) {
    const bool same_device = other.series.device_id() == series.device_id() ||
                             other.series.device_id().empty() ||
                             series.device_id().empty();
    if (other.series.scope() == series.scope() || !same_device) continue;
    return BadField("counter", "one device has ", Quoted(series.name()),
                    " in several scopes; name one, such as ",
                    Quoted(other.series.counter()), " or ",
                    Quoted(series.counter()));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Interval> Feed::OwnIntervals() const {
  std::vector<Interval> intervals =
      watch ? watch->Intervals(samples, counter) : Intervals(samples, counter);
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
  coverage.AddMissingReadings(view, series, intervals);
  if (ending == kLapsed && !view.FellSilent()) {
    coverage.AddMissingReadings(view, series);
  }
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
  if (measure.signal_ != nullptr) {
    for (const CatalogEntry& entry : CatalogEntries()) {
      if (entry.info.signal == measure.signal_) {
        measure.traced_ = FindTraceScope(entry.scope);
      }
    }
    return measure;
  }
  std::vector<absl::string_view> names;
  for (const SignalInfo& known : Signals()) names.push_back(known.name);
  return BadField("signal", UnknownChoice("signal", signal, names));
}

bool Measure::Wants(absl::string_view driver, absl::string_view scope,
                    absl::string_view name) const {
  if (signal_ != nullptr) {
    return LookUpCounter(driver, scope, name).signal == signal_ ||
           IsWitness(scope, name);
  }
  // A counter set repeats its port's names, so it must be asked for.
  return name == name_ &&
         (scope_.empty() ? !IsSetScope(scope) : scope == scope_);
}

bool Measure::Wants(const Series& series) const {
  if (signal_ == nullptr || traced_ != nullptr) {
    return Wants(series.driver(), series.scope(), series.name());
  }
  return series.info().signal == signal_;
}

bool Measure::IsWitness(absl::string_view scope, absl::string_view name) const {
  return traced_ != nullptr && scope == traced_->witness_scope &&
         name == traced_->witness_counter;
}

Needs Measure::Required() const {
  // Stays empty if the catalogue does not know the counter.
  std::set<std::string> scopes;
  for (const CatalogEntry& entry : CatalogEntries()) {
    if (signal_ != nullptr ? entry.info.signal == signal_
                           : entry.name == name_) {
      scopes.emplace(entry.scope);
    }
  }
  if (!scope_.empty()) scopes = {scope_};
  for (const TraceScope& traced : kTraceScopes) {
    if (scopes.contains(std::string(traced.name))) {
      scopes.emplace(traced.witness_scope);
    }
  }
  // Among the counts of objects, these exist only while AHs are traced.
  const absl::string_view name = signal_ != nullptr ? signal_->name : name_;
  if (name == "ah_slots" || name == "ah_exact") scopes.emplace(scope::kAhCalls);
  // Tracing's only counters outside the catalogue are buckets and tracepoints.
  const bool may_be_traced =
      absl::StrContains(name, kBucketMark) || absl::StrContains(name, "cm_");
  return {.counter = [measure = *this](
                         auto... names) { return measure.Wants(names...); },
          .scope =
              [scopes, may_be_traced](absl::string_view scope) {
                if (!scopes.empty()) return scopes.contains(std::string(scope));
                return !IsSetScope(scope) &&
                       (may_be_traced || FindTraceScope(scope) == nullptr);
              }};
}

absl::StatusOr<std::vector<Feed>> Measure::Feeds(
    const HostView& view, std::span<const Series> candidates,
    absl::FunctionRef<bool(const Chunk&, const CounterInfo&)> may_skip,
    std::span<const UnixMs> cuts) const {
  absl::InlinedVector<const Series*, 32> by_tier;
  for (const Series& series : candidates) {
    if (Wants(series) && view.Wants(series.device(), series.port()) &&
        (view.WantsInstance(series.set().instance()) ||
         IsWitness(series.scope(), series.name()))) {
      by_tier.push_back(&series);
    }
  }
  const auto tier = [](const Series* series) { return series->info().tier; };
  if (signal_ != nullptr && !std::ranges::is_sorted(by_tier, {}, tier)) {
    std::ranges::stable_sort(by_tier, {}, tier);
  }

  std::vector<Feed> feeds;
  feeds.reserve(by_tier.size());
  Watches watches(view);
  const TimeRange range = view.range();
  const UnixMs matters_from = cuts.empty() ? range.first : cuts.front();
  for (const Series* series : by_tier) {
    Feed feed{*series, series->info()};
    if (signal_ != nullptr) {
      feed.counter.unit = signal_->unit;
    } else {
      feed.counter.scale = 1;
      feed.counter.tier = 0;
    }
    feed.witness = traced_ != nullptr &&
                   IsWitness(feed.series.scope(), feed.series.name());
    if (feed.series.has_start()) {
      feed.watch = watches.Of(
          feed.series, feed.witness ? traced_->name : feed.series.scope());
    }
    if (signal_ == nullptr)
      RETURN_IF_ERROR(CheckUnambiguous(feed.series, feeds));
    for (const Feed& better : feeds) {
      if (better.counter.tier == feed.counter.tier) break;
      if (SamePlace(better.series, feed.series)) {
        AddSpans(better, feed.outranked);
      }
    }
    const auto skippable = [&](const Chunk& chunk) {
      TimeRange time = chunk.time();
      if (time.last > matters_from)
        time.first = std::max(time.first, matters_from);
      const auto splits = [&](const TimeRange& better) {
        return better.Overlaps(time) &&
               (time.first < better.first || time.last > better.last);
      };
      return may_skip(chunk, feed.counter) &&
             std::ranges::none_of(feed.outranked, splits) &&
             !(feed.watch &&
               feed.watch->blind().Overlaps({time.first, time.last}));
    };
    ASSIGN_OR_RETURN(feed.samples, feed.series.Read(range, skippable, cuts));
    if (feed.samples.empty()) continue;
    if (feed.witness) {
      for (Sample& sample : feed.samples) sample.value = 0;
    }
    feed.ending = EndingOf(feed, view);
    feeds.push_back(std::move(feed));
  }
  return feeds;
}

}  // namespace rdmascope
