#include "aggregator/query/coverage.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "aggregator/query/host_troubles.h"
#include "aggregator/query/watch.h"
#include "aggregator/query/wording.h"
#include "aggregator/store/store.h"
#include "common/catalog/trace_scopes.h"
#include "common/protocol.h"
#include "common/resource_types.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr int kMaxExamples = 20;

// It reads nothing, and what it loses is reported as losses.
constexpr char kSpoolSource[] = "spool";

template <typename Function>
Function Either(Function a, Function b) {
  if (!a || !b) return a ? a : b;
  return [a = std::move(a), b = std::move(b)](auto... arguments) {
    return a(arguments...) || b(arguments...);
  };
}

template <typename List>
void AddExamples(const List& more, List& examples) {
  for (const auto& example : more) {
    if (examples.size() < kMaxExamples) *examples.Add() = example;
  }
}

// A source that does not say what it reads, unless it is one with no set to
// read.
bool MayReadAnything(const v1::SourceStatus& source) {
  return source.source() != kSetsSource && ScopesOf(source).empty();
}

// Whether `source` reads a scope that is needed, and that no working one reads.
bool HasNoStandIn(const v1::SourceStatus& source, const Inventory& inventory,
                  const Needs& needs) {
  const auto has_stand_in = [&](absl::string_view scope) {
    return std::ranges::any_of(inventory.sources, [&](const auto& other) {
      return &other != &source && !IsDown(other) &&
             std::ranges::count(ScopesOf(other), scope) > 0;
    });
  };
  return MayReadAnything(source) ||
         std::ranges::any_of(ScopesOf(source), [&](absl::string_view scope) {
           return needs.scope(scope) && !has_stand_in(scope);
         });
}

bool Matters(const v1::Problem& problem, const v1::SourceStatus& source,
             const Inventory& inventory, const HostView& view,
             const Needs& needs) {
  if (problem.recovered()) return false;
  absl::string_view driver;
  for (const auto& device : inventory.devices) {
    if (device->name() != problem.device()) continue;
    if (!view.Wants(*device, problem.port())) return false;
    driver = device->driver();
  }
  if (problem.scope().empty()) {
    return MayReadAnything(source) ||
           std::ranges::any_of(ScopesOf(source), needs.scope);
  }
  absl::string_view counter = problem.counter();
  if (problem.scope() == scope::kResources) {
    // These problems name a type, or else concern all of them.
    const ResourceType* type = FindResourceType(counter);
    counter = type ? ResourceCounterName(*type, v1::AH_METHOD_ESTIMATED) : "";
  }
  return needs.scope(problem.scope()) &&
         (counter.empty() || !needs.counter ||
          needs.counter(driver, problem.scope(), counter));
}

std::vector<v1::Problem> Blindness(const v1::SourceStatus& source,
                                   const Inventory& inventory,
                                   const HostView& view, const Needs& needs) {
  if (source.problems().empty() && !IsDown(source)) return {};
  if (source.source() == kSpoolSource) return {};
  std::vector<v1::Problem> problems;
  if (IsDown(source) && !HasNoStandIn(source, inventory, needs)) return {};
  for (const v1::Problem& problem : source.problems()) {
    if (IsDown(source) || Matters(problem, source, inventory, view, needs)) {
      problems.push_back(problem);
    }
  }
  if (IsDown(source) && problems.empty()) {
    problems.emplace_back().set_cause(
        source.state() == v1::SOURCE_STATE_DISABLED ? "switched off"
                                                    : "unavailable");
  }
  return problems;
}

std::string Summary(const v1::Coverage& coverage,
                    const std::vector<std::string>& remarks) {
  if (coverage.hosts_asked() == 0) {
    return "No host was in the fleet, and matched the filter, in this window.";
  }
  std::vector<std::string> parts = {
      absl::StrCat(Grouped(coverage.hosts_reporting()), " of ",
                   Count(coverage.hosts_asked(), "host"), " reported")};
  const auto add = [&](uint32_t count, absl::string_view what) {
    if (count > 0) parts.push_back(absl::StrCat(Grouped(count), " ", what));
  };
  add(coverage.hosts_silent(), "silent at the end");
  add(coverage.hosts_with_gaps(), "with gaps");
  add(coverage.hosts_blind(), "with blind sources");
  add(coverage.hosts_flagged(), "flagged");
  add(coverage.hosts_without_signal(), "with no counter for this");
  add(coverage.hosts_simulated(), "simulated");
  if (const uint64_t lost = coverage.batches_lost(); lost > 0) {
    parts.push_back(absl::StrCat(Grouped(lost),
                                 lost == 1 ? " batch" : " batches", " lost"));
  }
  if (coverage.counters_saturated() > 0) {
    parts.push_back(Count(coverage.counters_saturated(), "saturated counter"));
  }
  if (coverage.counter_resets() > 0) {
    parts.push_back(Count(coverage.counter_resets(), "counter reset"));
  }
  parts.insert(parts.end(), remarks.begin(), remarks.end());
  if (!coverage.warnings().empty()) parts.emplace_back("see the warnings");
  return absl::StrCat(absl::StrJoin(parts, "; "), ".");
}

}  // namespace

void Needs::Include(const Needs& other) {
  counter = Either(counter, other.counter);
  scope = Either(scope, other.scope);
  processes |= other.processes;
}

CoverageBuilder::CoverageBuilder(Window window, const v1::Filter& filter,
                                 const StoreStatus& store)
    : window_(window), horizon_(store.horizon) {
  *coverage_.mutable_start_time() = ToTimestamp(window.start);
  *coverage_.mutable_end_time() = ToTimestamp(window.end);
  coverage_.set_hosts_asked(0);
  coverage_.set_hosts_reporting(0);
  coverage_.set_hosts_silent(0);
  if (window.start < store.horizon) Warn(store.horizon_reason);
  if (!store.failure.ok()) Warn(std::string(store.failure.message()));
  // A host whose every batch is refused is in no other part of an answer.
  for (const RefusedHost& host : store.refused) {
    const auto& named = filter.hosts();
    if (host.time.Overlaps({window.start - host.max_gap_ms, window.end}) &&
        (named.empty() || std::ranges::count(named, host.id) +
                                  std::ranges::count(named, host.name) >
                              0) &&
        coverage_.warnings_size() < kMaxExamples) {
      Warn(host.Warning());
    }
  }
}

void CoverageBuilder::AddHost(const HostView& view, const Needs& needs) {
  v1::Coverage& c = coverage_;
  c.set_hosts_asked(c.hosts_asked() + 1);
  c.set_hosts_simulated(c.hosts_simulated() + view.host().simulated());
  c.set_hosts_reporting(c.hosts_reporting() + view.Reported());
  if (view.FellSilent()) {
    c.set_hosts_silent(c.hosts_silent() + 1);
    if (c.silent_size() < kMaxExamples) {
      v1::SilentHost& silent = *c.add_silent();
      silent.set_host(view.host().name());
      silent.set_host_id(view.host().id());
      if (view.last_report()) {
        *silent.mutable_last_report_time() = ToTimestamp(*view.last_report());
      }
    }
  }
  if (const Lost lost = LostBy(view, horizon_); !lost.text.empty()) {
    c.set_batches_lost(c.batches_lost() + lost.batches);
    AddGap(view, lost.text);
  }
  const std::vector<v1::HostFlag> flags = FlagsOf(view);
  c.set_hosts_flagged(c.hosts_flagged() + !flags.empty());
  bool cloned = view.HasClone();
  for (const v1::HostFlag& flag : flags) {
    if (c.flags_size() < kMaxExamples) {
      c.add_flags(absl::StrCat(view.host().name(), ": ", flag.detail()));
    }
    if (flag.kind() == v1::HostFlag::KIND_OVER_LIMIT)
      AddGap(view, flag.detail());
    cloned |= flag.kind() == v1::HostFlag::KIND_ID_SHARED;
  }
  if (view.HasGap(horizon_)) AddGap(view, "batches are missing");
  if (const v1::Device* device = view.LostDevice()) {
    AddGap(view, absl::StrCat(device->name(), " is gone"));
  }
  if (cloned && clone_warning_.empty()) {
    clone_warning_ = absl::StrCat(
        "several machines report as host ", Quoted(view.host().id()),
        ", so its figures are unreliable; give each its own machine id or "
        "--host");
    Warn(clone_warning_);
  }
  if (needs.scope) AddBlindSpots(view, needs);
}

void CoverageBuilder::AddGap(const HostView& view, absl::string_view what) {
  if (last_host_with_gap_ == view.host().id()) return;
  last_host_with_gap_ = view.host().id();
  coverage_.set_hosts_with_gaps(coverage_.hosts_with_gaps() + 1);
  if (coverage_.gaps_size() < kMaxExamples) {
    coverage_.add_gaps(absl::StrCat(view.host().name(), ": ", what));
  }
}

void CoverageBuilder::AddBlindSpots(const HostView& view, const Needs& needs) {
  const Inventory* previous = nullptr;
  std::set<std::string> seen;
  for (const Presence* stretch : view.presence()) {
    const Inventory& inventory = *stretch->inventory;
    if (std::exchange(previous, &inventory) == &inventory) continue;
    for (const v1::SourceStatus& source : inventory.sources) {
      for (v1::Problem& problem : Blindness(source, inventory, view, needs)) {
        const bool is_new =
            seen.insert(source.source() + problem.SerializeAsString()).second;
        if (!is_new || coverage_.blind_size() == kMaxExamples) continue;
        v1::BlindSpot& spot = *coverage_.add_blind();
        spot.set_host(view.host().name());
        spot.set_source(source.source());
        *spot.mutable_problem() = std::move(problem);
      }
    }
  }
  coverage_.set_hosts_blind(coverage_.hosts_blind() + !seen.empty());
}

void CoverageBuilder::AddHostWithoutSignal(const HostView& view) {
  coverage_.set_hosts_without_signal(coverage_.hosts_without_signal() +
                                     view.Reported());
}

void CoverageBuilder::AddIntervals(std::span<const Interval> intervals) {
  bool saturated = false;
  for (const Interval& interval : intervals) {
    if (!window_.Contains(interval.end)) continue;
    saturated |= interval.outcome == Interval::kSaturated;
    if (interval.outcome == Interval::kReset) {
      coverage_.set_counter_resets(coverage_.counter_resets() + 1);
    }
  }
  coverage_.set_counters_saturated(coverage_.counters_saturated() + saturated);
}

void CoverageBuilder::AddMissingReadings(const HostView& view,
                                         const Series& series,
                                         std::span<const Interval> intervals) {
  if (std::ranges::any_of(intervals, [&](const Interval& interval) {
        return interval.spans_gap && window_.Contains(interval.end);
      })) {
    AddMissingReadings(view, series);
  }
}

void CoverageBuilder::AddMissingReadings(const HostView& view,
                                         const Series& series) {
  const std::string& device = view.DeviceName(series.device_id());
  AddGap(view,
         absl::StrCat("readings of ", series.counter(),
                      device.empty() ? "" : " on ", device, " are missing"));
}

void CoverageBuilder::Remark(std::string remark) {
  remarks_.push_back(std::move(remark));
}

void CoverageBuilder::Warn(std::string warning) {
  coverage_.add_warnings(std::move(warning));
}

CoverageBuilder CoverageBuilder::Blank() const {
  CoverageBuilder blank(window_, {}, {});
  blank.horizon_ = horizon_;
  return blank;
}

void CoverageBuilder::Join(const CoverageBuilder& later) {
  v1::Coverage& c = coverage_;
  const v1::Coverage& more = later.coverage_;
  c.set_hosts_asked(c.hosts_asked() + more.hosts_asked());
  c.set_hosts_reporting(c.hosts_reporting() + more.hosts_reporting());
  c.set_hosts_silent(c.hosts_silent() + more.hosts_silent());
  c.set_hosts_with_gaps(c.hosts_with_gaps() + more.hosts_with_gaps());
  c.set_hosts_blind(c.hosts_blind() + more.hosts_blind());
  c.set_hosts_without_signal(c.hosts_without_signal() +
                             more.hosts_without_signal());
  c.set_hosts_simulated(c.hosts_simulated() + more.hosts_simulated());
  c.set_hosts_flagged(c.hosts_flagged() + more.hosts_flagged());
  c.set_counter_resets(c.counter_resets() + more.counter_resets());
  c.set_counters_saturated(c.counters_saturated() + more.counters_saturated());
  c.set_batches_lost(c.batches_lost() + more.batches_lost());
  AddExamples(more.silent(), *c.mutable_silent());
  AddExamples(more.gaps(), *c.mutable_gaps());
  AddExamples(more.blind(), *c.mutable_blind());
  AddExamples(more.flags(), *c.mutable_flags());
  for (const std::string& warning : more.warnings()) {
    if (warning != later.clone_warning_ || clone_warning_.empty()) {
      Warn(warning);
    }
  }
  if (clone_warning_.empty()) clone_warning_ = later.clone_warning_;
  remarks_.insert(remarks_.end(), later.remarks_.begin(), later.remarks_.end());
}

v1::Coverage CoverageBuilder::Finish() const {
  v1::Coverage coverage = coverage_;
  coverage.set_complete(
      coverage.hosts_asked() > coverage.hosts_without_signal() &&
      coverage.hosts_silent() == 0 && coverage.hosts_with_gaps() == 0 &&
      coverage.hosts_blind() == 0 && coverage.counters_saturated() == 0 &&
      coverage.warnings().empty());
  coverage.set_summary(Summary(coverage, remarks_));
  return coverage;
}

}  // namespace rdmascope
