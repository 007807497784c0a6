#include "aggregator/export/remote/host_reading.h"

#include <algorithm>
#include <map>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "aggregator/export/vocabulary.h"
#include "aggregator/query/census.h"
#include "aggregator/query/measure.h"
#include "common/metrics/vocabulary.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// Mimir takes 30 labels on a series, and refuses the request of one with more.
constexpr size_t kMaxHostLabels = 20;

const Measure& MeasureOf(const SignalInfo& signal) {
  static const auto* const measures = [] {
    auto* const all = new std::vector<Measure>;
    for (const SignalInfo& each : Signals()) {
      all->push_back(*Measure::Parse(std::string(each.name), ""));
    }
    return all;
  }();
  return (*measures)[&signal - Signals().data()];
}

void AddHostInfo(const v1::Host& host, MetricSink& out) {
  // Of names that come to the same, the first in order stands.
  std::map<std::string, std::string> own;
  for (const auto& [name, value] : std::map<std::string, std::string>(
           host.labels().begin(), host.labels().end())) {
    std::string valid = "label_" + name;
    std::ranges::replace_if(valid, std::not_fn(absl::ascii_isalnum), '_');
    if (own.size() < kMaxHostLabels) own.try_emplace(valid, value);
  }
  MetricLabels labels = {{"version", host.agent_version()},
                         {"kernel", host.kernel_release()}};
  labels.insert(labels.end(), own.begin(), own.end());
  out.Add({"rdma_host_info", "A host, with its labels."}, labels, 1);
}

// Sums the rises that end together. The sum is unknown if a part is.
std::vector<Rise> Joined(std::vector<Rise> parts) {
  if (!std::ranges::is_sorted(parts, {}, &Rise::end)) {
    std::ranges::sort(parts, {}, &Rise::end);
  }
  std::vector<Rise> sums;
  sums.reserve(parts.size());
  for (const Rise& part : parts) {
    if (sums.empty() || sums.back().end != part.end) {
      sums.push_back(part);
      continue;
    }
    Rise& sum = sums.back();
    sum.start = std::max(sum.start, part.start);
    sum.amount += part.amount;
    sum.known &= part.known;
  }
  return sums;
}

// One host through one window.
class HostReader {
 public:
  HostReader(const HostHistory& host, Window window, bool with_state)
      : host_(host),
        counters_(Part(host, /*objects=*/false)),
        objects_(Part(host, /*objects=*/true)),
        view_(counters_, window, everything_),
        with_state_(with_state) {}

  const v1::Host& host() const { return view_.host(); }

  // Rises that end by `settled` are left out.
  absl::StatusOr<std::vector<CountedSeries>> ReadSignals(UnixMs settled,
                                                         const KeyMaker& keys) {
    for (const Series& series : view_.series()) {
      if (const SignalInfo* signal = series.info().signal) {
        by_signal_[signal].push_back(series);
      }
    }
    const auto may_skip = [&](const Chunk& chunk, const CounterInfo& counter) {
      return chunk.time().last <= settled &&
             (counter.kind == CounterKind::kGauge ||
              EndsTellIncrease(chunk, counter));
    };
    std::vector<CountedSeries> counts;
    for (const auto& [signal, series] : by_signal_) {
      ASSIGN_OR_RETURN(std::vector<Feed> feeds,
                       MeasureOf(*signal).Feeds(view_, series, may_skip));
      if (signal->kind == CounterKind::kGauge) {
        gauges_.emplace_back(signal, std::move(feeds));
      } else {
        AddCounts(SignalMetric(*signal).name, feeds, settled, keys, counts);
      }
    }
    return counts;
  }

  absl::StatusOr<bool> AddLevels(UnixMs time, MetricSink& out) {
    if (time < host_.life.whole.time.first) return false;
    // A view takes its history to end with its window.
    objects_.presence = host_.presence;
    std::erase_if(objects_.presence, [&](const Presence& later) {
      return later.time.first > time;
    });
    const HostView then(objects_, {time - 1, time}, everything_);
    const v1::HostState state = then.state();
    if (state == v1::HOST_STATE_DEPARTED || state == v1::HOST_STATE_RETIRED) {
      return false;
    }
    if (with_state_) {
      AddHostInfo(then.host(), out);
      out.Add({"rdma_host_state", "Whether a host reports."},
              {{"state", StateName(state)}}, 1);
    }
    if (state != v1::HOST_STATE_ACTIVE) return false;
    AddInventory(then.inventory(), out);
    for (const auto& [signal, feeds] : gauges_) {
      AddGauge(SignalMetric(*signal), feeds, time, out);
    }
    RETURN_IF_ERROR(AddCensuses(then, out));
    return true;
  }

 private:
  using Place = std::tuple<absl::string_view, uint32_t, absl::string_view,
                           absl::string_view, absl::string_view>;

  // With only the chunks of verbs objects, or only the rest.
  static HostHistory Part(const HostHistory& host, bool objects) {
    HostHistory part{.life = host.life, .presence = host.presence};
    std::ranges::copy_if(
        host.chunks, std::back_inserter(part.chunks), [&](const Chunk& chunk) {
          return IsResourceScope(chunk.track->layout->scope()) == objects;
        });
    return part;
  }

  // A place's counters are summed.
  std::map<Place, std::vector<const Feed*>> ByPlace(
      const std::vector<Feed>& feeds) const {
    std::map<Place, std::vector<const Feed*>> places;
    for (const Feed& feed : feeds) {
      const v1::CounterSet& set = feed.series.set();
      places[{view_.DeviceName(feed.series.device_id()), feed.series.port(),
              set.tenant(), set.job(), set.instance()}]
          .push_back(&feed);
    }
    return places;
  }

  MetricLabels LabelsOf(const Series& series) const {
    const v1::CounterSet& set = series.set();
    return PlaceLabels(view_.DeviceName(series.device_id()), series.port(),
                       set.tenant(), set.job(), set.instance());
  }

  void AddCounts(absl::string_view metric, const std::vector<Feed>& all,
                 UnixMs settled, const KeyMaker& keys,
                 std::vector<CountedSeries>& counts) const {
    for (const auto& [place, feeds] : ByPlace(all)) {
      std::vector<Rise> parts;
      int64_t max_gap_ms = 0;
      for (const Feed* feed : feeds) {
        max_gap_ms =
            std::max(max_gap_ms, feed->samples.back().track->max_gap_ms());
        for (const Interval& interval : feed->OwnIntervals()) {
          if (interval.end <= settled) continue;
          parts.push_back(
              {interval.start, interval.end,
               static_cast<double>(interval.increase) * feed->counter.scale,
               interval.outcome <= Interval::kGap, feed->watch.has_value()});
        }
      }
      counts.push_back({keys.Key(metric, LabelsOf(feeds.front()->series)),
                        Joined(std::move(parts)), max_gap_ms});
    }
  }

  void AddGauge(const Metric& metric, const std::vector<Feed>& all, UnixMs time,
                MetricSink& out) const {
    for (const auto& [place, feeds] : ByPlace(all)) {
      std::optional<double> sum;
      for (const Feed* feed : feeds) {
        for (size_t i = feed->samples.size(); i-- > 0;) {
          if (!Hold(feed->samples, i).Overlaps({time, time})) continue;
          if (feed->CountsAt(time)) {
            sum =
                sum.value_or(0) + static_cast<double>(feed->samples[i].value) *
                                      feed->counter.scale;
          }
          break;
        }
      }
      if (sum) out.Add(metric, LabelsOf(feeds.front()->series), *sum);
    }
  }

  void AddInventory(const Inventory& inventory, MetricSink& out) const {
    out.Add(kDevicesMetric, {}, static_cast<double>(inventory.devices.size()));
    for (const auto& device : inventory.devices) {
      AddDevice(view_.DeviceName(device->id()), *device, out);
    }
    for (const v1::SourceStatus& source : inventory.sources) {
      AddSourceState(source, out);
    }
  }

  absl::Status AddCensuses(const HostView& then, MetricSink& out) const {
    ASSIGN_OR_RETURN(const std::vector<Census> censuses, LastCensuses(then));
    for (const Census& census : censuses) {
      const std::string& device = view_.DeviceName(census.track->device->id());
      AddDeviceObjects(device, census.total.counts, out);
      for (const auto& [user, holding] : census.holdings) {
        AddJobObjects(device, user.tenant, user.job, holding.counts, out);
      }
    }
    return absl::OkStatus();
  }

  const HostHistory& host_;
  const v1::Filter everything_;
  const HostHistory counters_;
  HostHistory objects_;
  const HostView view_;
  const bool with_state_;
  std::map<const SignalInfo*, std::vector<Series>> by_signal_;
  std::vector<std::pair<const SignalInfo*, std::vector<Feed>>> gauges_;
};

bool HasLabels(const v1::Host& host,
               const std::map<std::string, std::string>& wanted) {
  return std::ranges::all_of(wanted, [&](const auto& want) {
    const auto label = host.labels().find(want.first);
    return label != host.labels().end() && label->second == want.second;
  });
}

}  // namespace

Selection SelectionFor(Window window, KeyMaker& keys) {
  std::vector<bool> wanted;
  for (const SignalInfo& signal : Signals()) {
    wanted.push_back(keys.Wants(SignalMetric(signal).name));
  }
  return {.time = ScanRange(window),
          .wants_counter = [wanted](auto driver, auto scope, auto name) {
            const SignalInfo* signal =
                LookUpCounter(driver, scope, name).signal;
            return IsResourceScope(scope) ||
                   (signal != nullptr && wanted[signal - Signals().data()]);
          }};
}

Attendance AttendanceOf(const HostHistory& host, Window window, UnixMs heard) {
  std::vector<Presence> stretches = host.presence;
  // Its last batch may be from before all that was read.
  stretches.push_back(host.life.whole);
  stretches.back().time.first = stretches.back().time.last;
  std::ranges::sort(stretches, {},
                    [](const Presence& stretch) { return stretch.time.first; });

  // What has come for the time before the window is as good as a gap.
  Attendance attendance{.heard = heard};
  for (const Presence& stretch : stretches) {
    if (stretch.time.first > window.start) break;
    attendance.heard =
        std::max(attendance.heard, std::min(stretch.time.last, window.start));
  }
  const int64_t max_gap_ms = host.life.whole.inventory->max_gap_ms();
  if (attendance.heard - heard > max_gap_ms) {
    // If it stops short of the window, another gap follows.
    if (window.start - attendance.heard <= max_gap_ms) {
      attendance.heard = window.start;
    }
    attendance.gaps.push_back({heard, attendance.heard});
  }
  for (const Presence& stretch : stretches) {
    const auto [first, last] = stretch.time;
    if (first > window.end) break;
    if (first > window.start &&
        first - attendance.heard > stretch.inventory->max_gap_ms()) {
      attendance.gaps.push_back({attendance.heard, first});
    }
    attendance.heard = std::max(attendance.heard, std::min(last, window.end));
  }
  return attendance;
}

std::optional<UnixMs> FirstBatchIn(const HostHistory& host, Window gap) {
  std::optional<UnixMs> first;
  for (const Presence& stretch : host.presence) {
    if (!stretch.time.Overlaps({gap.start + 1, gap.end - 1})) continue;
    first = std::min(first.value_or(gap.end),
                     std::max(stretch.time.first, gap.start + 1));
  }
  return first;
}

absl::StatusOr<WindowReading> ReadHost(const HostHistory& host, Window window,
                                       UnixMs heard, bool with_state,
                                       KeyMaker& keys) {
  WindowReading reading{.attendance = AttendanceOf(host, window, heard)};
  const auto reader = std::make_shared<HostReader>(host, window, with_state);
  const v1::Host& who = reader->host();
  if (!HasLabels(who, keys.target().host_labels)) {
    reading.attendance.gaps.clear();
    return reading;
  }
  keys.SetShared({{"host", who.name()},
                  {"host_id", who.id() == who.name() ? "" : who.id()},
                  SimulatedLabel(who.simulated())});
  // A batch from just before `heard` may have come since.
  const UnixMs settled = heard - host.life.whole.inventory->max_gap_ms();
  ASSIGN_OR_RETURN(reading.counts, reader->ReadSignals(settled, keys));
  reading.levels = std::bind_front(&HostReader::AddLevels, reader);
  return reading;
}

}  // namespace rdmascope
