// FindCnpStorms.

#include <cmath>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "aggregator/diagnosis/episode.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/diagnosis/peers.h"
#include "aggregator/diagnosis/storm_defaults.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/measure.h"
#include "aggregator/query/wording.h"
#include "common/cohort.h"
#include "common/proto_time.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

struct StormSettings {
  // The same for every port, if it is set.
  std::optional<double> min_rate;
  Patience patience;

  // Under this, a rate is no storm, and raises no other port's threshold.
  double calm_rate() const {
    return min_rate.value_or(kCnpBar.floor / kCnpBar.ratio);
  }
};

static_assert(kCnpBar.floor / kCnpBar.ratio > Calm::kCnpRate,
              "or every host is read");

// One port's rate of something in one interval.
struct RateSpan {
  UnixMs start;
  UnixMs end;
  double rate;  // NaN if unknown.
  const Track* track;
};
// By their end, none twice.
using PortRates = std::vector<RateSpan>;
// By device id and port.
using HostRates = std::map<std::pair<std::string, uint32_t>, PortRates>;

struct Storm {
  Episode episode;
  bool ongoing = false;
};

// A port that is in a storm, unless its peers turn out to be just as busy.
struct Suspect {
  v1::CnpStorm port;  // Its name and role.
  std::string cohort;
  HostRates::key_type place;
  PortRates rates;
  // When its load was a new one.
  std::set<UnixMs> leaps;
  DeviceUsers users;
  // These outlive the scan, and are what `rates` points to.
  std::map<const Track*, Track> tracks;
  std::set<const Track*> unwanted;
};

// The usual level of each port of a cohort.
struct Usual {
  std::vector<double>& Of(v1::StormRole role) {
    return role == v1::STORM_ROLE_CONGESTED_RECEIVER ? sent : received;
  }

  std::vector<double> sent;
  std::vector<double> received;
};

absl::StatusOr<StormSettings> ParseSettings(
    const v1::FindCnpStormsRequest& request, Window window) {
  if (!std::isfinite(request.min_rate()) || request.min_rate() < 0) {
    return BadField("min_rate",
                    "must be CNPs a second, above 0, such as 20000");
  }
  ASSIGN_OR_RETURN(const int64_t min_duration_ms,
                   ParseMinDurationMs(request, kCnpHold, window));
  StormSettings settings{.patience = {min_duration_ms, min_duration_ms}};
  if (request.min_rate() > 0) settings.min_rate = request.min_rate();
  return settings;
}

double RateOf(const Interval& interval, const Feed& feed) {
  return interval.outcome == Interval::kKnown
             ? interval.rate() * feed.counter.scale
             : kNoValue;
}

// No interval of the chunk has a higher rate, if it never falls.
double RateBound(const Chunk& chunk, const CounterInfo& counter) {
  if (chunk.values.constant()) return 0;
  return static_cast<double>(chunk.values.greatest_step()) * counter.scale *
         1e6 / static_cast<double>(chunk.monotonic_us.least_step());
}

void SumByEnd(PortRates& rates) {
  if (!std::ranges::is_sorted(rates, {}, &RateSpan::end)) {
    std::ranges::stable_sort(rates, {}, &RateSpan::end);
  }
  size_t kept = 0;
  for (const RateSpan& span : rates) {
    if (kept > 0 && rates[kept - 1].end == span.end) {
      rates[kept - 1].rate += span.rate;
    } else {
      rates[kept++] = span;
    }
  }
  rates.resize(kept);
}

// `coverage` may be null.
absl::Status AddRates(const HostView& view, std::span<const Series> candidates,
                      const Measure& measure, CoverageBuilder* coverage,
                      HostRates& ports) {
  ASSIGN_OR_RETURN(const auto feeds,
                   measure.Feeds(view, candidates,
                                 [](const Chunk& chunk, const CounterInfo&) {
                                   return chunk.values.constant();
                                 }));
  for (const Feed& feed : feeds) {
    const std::vector<Interval> intervals = feed.OwnIntervals();
    if (coverage != nullptr) feed.Report(view, intervals, *coverage);
    PortRates& rates = ports[{feed.series.device_id(), feed.series.port()}];
    for (const Interval& interval : intervals) {
      rates.push_back({interval.start, interval.end, RateOf(interval, feed),
                       interval.track});
    }
  }
  for (auto& [port, rates] : ports) SumByEnd(rates);
  return absl::OkStatus();
}

// Judges as the detector does. `baseline` is left with what it has learnt.
std::vector<Storm> FindInRates(const PortRates& rates,
                               const std::set<UnixMs>& leaps, double peers,
                               const StormSettings& settings, Window window,
                               Baseline& baseline) {
  EpisodeTracker tracker(settings.patience);
  std::vector<Storm> storms;
  for (const RateSpan& span : rates) {
    const UnixMs end = span.end;
    if (leaps.contains(end) && !tracker.firm()) {
      tracker.Dismiss();
      baseline.Relearn(end);
    }
    const double threshold =
        settings.min_rate.value_or(baseline.Threshold(kCnpBar, end, peers));
    baseline.Learn({span.start, end}, span.rate, tracker.firm());
    const auto ended = tracker.Observe({span.start, end}, span.rate, threshold);
    if (ended) storms.push_back({*ended});
  }
  if (tracker.firm()) {
    const RateSpan& span = rates.back();
    storms.push_back({*tracker.current(),
                      window.end - span.end <= span.track->max_gap_ms()});
  }
  std::erase_if(storms, [&](const Storm& storm) {
    return storm.episode.last <= window.start && !storm.ongoing;
  });
  return storms;
}

std::string Summary(const v1::CnpStorm& storm) {
  const bool congested = storm.role() == v1::STORM_ROLE_CONGESTED_RECEIVER;
  const absl::Duration length =
      FromProto(storm.last_time()) - FromProto(storm.onset_time());
  return absl::StrCat(
      storm.simulated() ? "[simulated] " : "", storm.host(), " ",
      storm.device(),
      storm.port() != 0 ? absl::StrCat(" port ", storm.port()) : "",
      storm.ongoing() ? " is " : " was ",
      congested ? "a congested receiver, sending"
                : "a throttled sender, receiving",
      " up to ", Rounded(storm.peak_rate()), " CNPs a second for ",
      storm.began_earlier() || storm.end_unknown() ? "at least " : "",
      FormatRoughly(length), ".",
      storm.tenants().empty()
          ? ""
          : absl::StrCat(" Used by ", absl::StrJoin(storm.tenants(), ", "),
                         "."));
}

v1::CnpStorm Describe(v1::CnpStorm out, const Track& track, const Storm& storm,
                      const Users& users) {
  const Episode& episode = storm.episode;
  out.set_driver(track.device->driver());
  *out.mutable_onset_time() = ToTimestamp(episode.onset);
  out.set_began_earlier(episode.began_earlier);
  *out.mutable_last_time() = ToTimestamp(episode.last);
  out.set_ongoing(storm.ongoing);
  out.set_end_unknown(!storm.ongoing && !episode.calm);
  out.set_peak_rate(episode.peak);
  *out.mutable_peak_time() = ToTimestamp(episode.peak_time);
  out.set_mean_rate(episode.mean);
  out.set_threshold_rate(episode.peak_threshold);
  std::set<std::string> tenants;
  std::set<std::string> jobs;
  for (const User& user : users) {
    tenants.insert(user.tenant);
    jobs.insert(user.job);
  }
  out.set_tenants_unknown(tenants.erase(kUnknownTenant) > 0);
  jobs.erase("");
  out.mutable_tenants()->Add(tenants.begin(), tenants.end());
  out.mutable_jobs()->Add(jobs.begin(), jobs.end());
  *out.mutable_labels() = track.host->labels();
  out.set_simulated(track.host->simulated());
  out.set_summary(Summary(out));
  return out;
}

std::string Urgency(const v1::CnpStorm& storm, UnixMs onset_ms) {
  return SortKey()
      .Descending(storm.ongoing())
      .Ascending(storm.role())
      .DescendingReal(storm.peak_rate())
      .Text(storm.host_id())
      .Text(storm.device())
      .Ascending(storm.port())
      .Ascending(onset_ms)
      .Take();
}

class StormFinder {
 public:
  // `context` must outlive this.
  StormFinder(const QueryContext& context, const StormSettings& settings,
              Window window)
      : settings_(settings),
        window_(window),
        closer_(context, window, OfSuspects()) {}

  // What the scan must have read.
  Needs Required(const v1::Filter& filter) const {
    Needs needs = sent_.Required();
    needs.Include(received_.Required());
    // Unless the filter asks for tenants, not knowing these hides no storm.
    if (FiltersOwners(filter)) needs.Include(DeviceUsers::Required());
    needs.first_look = needs.counter;
    if (settings_.calm_rate() > Calm::kCnpRate && !FiltersDevices(filter) &&
        filter.instances().empty()) {
      needs.unless_calm = &Calm::cnps;
    }
    for (const Measure& traffic : traffic_) {
      needs.Include({.counter = traffic.Required().counter});
    }
    return needs;
  }

  absl::Status AddHost(const HostView& view, CoverageBuilder& coverage) {
    if (view.history().passed_over) {
      AddPassedOver(view, coverage);
      return absl::OkStatus();
    }
    bool has_signal = false;
    std::list<Suspect> suspects;
    for (const auto role :
         {v1::STORM_ROLE_CONGESTED_RECEIVER, v1::STORM_ROLE_THROTTLED_SENDER}) {
      ASSIGN_OR_RETURN(const bool calm,
                       AddIfCalm(view, role, coverage, has_signal));
      if (calm) continue;
      HostRates ports;
      RETURN_IF_ERROR(
          AddRates(view, view.series(), MeasureOf(role), &coverage, ports));
      for (auto& [port, rates] : ports) {
        if (!rates.empty())
          AddPort(view, role, port, std::move(rates), suspects);
      }
    }
    if (!has_signal) coverage.AddHostWithoutSignal(view);
    if (suspects.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(closer_.At(view, [&](const HostView& closer) {
      return AddCircumstances(closer, suspects);
    }));
    suspects_.splice(suspects_.end(), suspects);
    return absl::OkStatus();
  }

  // By sort key.
  std::map<std::string, v1::CnpStorm> Take(const v1::Filter& filter) {
    std::map<std::string, v1::CnpStorm> found;
    std::map<const std::vector<double>*, double> peers;
    for (const Suspect& suspect : suspects_) {
      std::vector<double>& levels =
          usual_[suspect.cohort].Of(suspect.port.role());
      if (!peers.contains(&levels)) peers[&levels] = Spread::Of(levels).usual();
      Baseline baseline;
      for (const Storm& storm :
           FindInRates(suspect.rates, suspect.leaps, peers[&levels], settings_,
                       window_, baseline)) {
        const Episode& episode = storm.episode;
        const Track* track =
            std::ranges::upper_bound(suspect.rates, episode.onset, {},
                                     &RateSpan::end)
                ->track;
        const Users users =
            suspect.users.During(*track, {episode.onset, episode.last});
        if (suspect.unwanted.contains(track) || !WantsAny(filter, users))
          continue;
        const v1::CnpStorm described =
            Describe(suspect.port, *track, storm, users);
        found[Urgency(described, episode.onset)] = described;
      }
    }
    return found;
  }

 private:
  const Measure& MeasureOf(v1::StormRole role) const {
    return role == v1::STORM_ROLE_CONGESTED_RECEIVER ? sent_ : received_;
  }

  Needs OfSuspects() const {
    Needs needs = DeviceUsers::Required();
    for (const Measure& traffic : traffic_) needs.Include(traffic.Required());
    return needs;
  }

  // The usual level of a port that is always under the calm rate is as good as
  // 0. The store knows that of most hosts' ports.
  void AddPassedOver(const HostView& view, CoverageBuilder& coverage) {
    const auto& cohorts = *view.history().life.calm.cnp_ports;
    if (cohorts.empty()) coverage.AddHostWithoutSignal(view);
    for (const Calm::CnpPorts& ports : cohorts) {
      Usual& usual = usual_[ports.cohort];
      usual.sent.resize(usual.sent.size() + ports.sending);
      usual.received.resize(usual.received.size() + ports.receiving);
    }
  }

  // Of most others, the chunks' summaries tell it. Returns whether all of the
  // host's ports are calm.
  absl::StatusOr<bool> AddIfCalm(const HostView& view, v1::StormRole role,
                                 CoverageBuilder& coverage, bool& has_signal) {
    const double limit = settings_.calm_rate();
    const auto may_skip = [&](const Chunk& chunk, const CounterInfo& counter) {
      return EndsTellIncrease(chunk, counter) &&
             RateBound(chunk, counter) < limit;
    };
    ASSIGN_OR_RETURN(const auto feeds, MeasureOf(role).Feeds(view, may_skip));
    has_signal |= !feeds.empty();
    std::vector<std::vector<Interval>> intervals;
    intervals.reserve(feeds.size());
    const Feed* previous = nullptr;
    for (const Feed& feed : feeds) {
      if (intervals.emplace_back(feed.OwnIntervals()).empty()) continue;
      // Two counters of one port are next to each other, or of two tiers.
      const bool shares_port =
          previous != nullptr &&
          (previous->counter.tier != feed.counter.tier ||
           (previous->series.port() == feed.series.port() &&
            previous->series.device_id() == feed.series.device_id()));
      if (shares_port ||
          std::ranges::any_of(intervals.back(), [&](const Interval& interval) {
            return RateOf(interval, feed) >= limit;
          })) {
        return false;
      }
      previous = &feed;
    }
    const Track* alike = nullptr;
    std::vector<double>* levels = nullptr;
    for (size_t i = 0; i < feeds.size(); ++i) {
      feeds[i].Report(view, intervals[i], coverage);
      if (std::ranges::count(intervals[i], Interval::kKnown,
                             &Interval::outcome) == 0) {
        continue;
      }
      const Track& track = *intervals[i].back().track;
      if (alike == nullptr || alike->host != track.host ||
          !SameModel(*alike->device, *track.device)) {
        alike = &track;
        levels = &usual_[Cohort(*track.host, *track.device)].Of(role);
      }
      levels->push_back(0);
    }
    return true;
  }

  void AddPort(const HostView& view, v1::StormRole role,
               const HostRates::key_type& port, PortRates rates,
               std::list<Suspect>& suspects) {
    const Track& latest = *rates.back().track;
    Suspect suspect{.cohort = Cohort(*latest.host, *latest.device),
                    .place = port};
    Baseline baseline;
    const bool stormy =
        !FindInRates(rates, {}, kNoValue, settings_, window_, baseline).empty();
    // A port with no calm past stands for its present, as a whole fabric may
    // run above the floor.
    std::vector<double>& levels = usual_[suspect.cohort].Of(role);
    const double level =
        std::isnan(baseline.typical()) ? rates.back().rate : baseline.typical();
    if (!std::isnan(level)) levels.push_back(level);
    if (!stormy) return;

    suspect.port.set_host(view.host().name());
    suspect.port.set_host_id(view.host().id());
    suspect.port.set_device(view.DeviceName(port.first));
    suspect.port.set_port(port.second);
    suspect.port.set_role(role);
    for (RateSpan& span : rates) {
      span.track =
          &suspect.tracks.try_emplace(span.track, *span.track).first->second;
      if (!view.WantsLabels(*span.track->host))
        suspect.unwanted.insert(span.track);
    }
    suspect.rates = std::move(rates);
    suspects.push_back(std::move(suspect));
  }

  // Who used the ports of one host, and when their load was a new one.
  absl::Status AddCircumstances(const HostView& view,
                                std::list<Suspect>& suspects) const {
    ASSIGN_OR_RETURN(const DeviceUsers users, DeviceUsers::Of(view));
    for (Suspect& suspect : suspects) {
      suspect.users = users;
      if (settings_.min_rate) continue;
      const auto of_device = std::ranges::equal_range(
          view.series(), suspect.place.first, {}, &Series::device_id);
      HostRates traffic;
      for (const Measure& measure : traffic_) {
        RETURN_IF_ERROR(AddRates(view, of_device, measure, nullptr, traffic));
      }
      LoadWatch load;
      for (const RateSpan& span : traffic[suspect.place]) {
        if (load.Leaps(span.end, span.rate)) suspect.leaps.insert(span.end);
      }
    }
    return absl::OkStatus();
  }

  const StormSettings settings_;
  const Window window_;
  const Measure sent_ = *Measure::Parse("cnp_sent", "");
  const Measure received_ = *Measure::Parse("cnp_received", "");
  const Measure traffic_[2] = {*Measure::Parse("tx_bytes", ""),
                               *Measure::Parse("rx_bytes", "")};
  CloserLook closer_;
  std::map<std::string, Usual> usual_;  // By cohort.
  std::list<Suspect> suspects_;
};

}  // namespace

absl::StatusOr<v1::FindCnpStormsResponse> FindCnpStorms(
    const QueryContext& context, const v1::FindCnpStormsRequest& request) {
  ASSIGN_OR_RETURN(const Page page,
                   Page::Parse(request, absl::Minutes(15), context.now));
  ASSIGN_OR_RETURN(const StormSettings settings,
                   ParseSettings(request, page.window()));
  StormFinder finder(context, settings, page.window());
  FleetScan scan(context, request.filter(), page.window());
  RETURN_IF_ERROR(
      scan.Run(finder.Required(request.filter()), [&](const HostView& view) {
        return finder.AddHost(view, scan.coverage());
      }));

  auto storms = finder.Take(request.filter());
  v1::FindCnpStormsResponse response;
  response.set_next_page_token(page.Fill(storms, *response.mutable_storms()));
  *response.mutable_coverage() = scan.coverage().Finish();
  return response;
}

}  // namespace rdmascope
