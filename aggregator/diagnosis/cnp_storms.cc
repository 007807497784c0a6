// FindCnpStorms.

#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/diagnosis/storm_tracker.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/measure.h"
#include "aggregator/query/wording.h"
#include "common/proto_time.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

// One fully congested flow, at DCQCN's one CNP every 50 microseconds.
constexpr double kUsualMinRate = 20'000;

struct Side {
  v1::StormRole role;
  Measure measure;
};

// One port's CNP rate, by the end of each interval.
struct RateSpan {
  UnixMs start;
  std::optional<double> rate;
  const Track* track;
};
using PortRates = std::map<UnixMs, RateSpan>;

absl::StatusOr<StormSettings> ParseSettings(
    const v1::FindCnpStormsRequest& request, Window window) {
  if (!std::isfinite(request.min_rate()) || request.min_rate() < 0) {
    return BadField("min_rate",
                    "must be CNPs a second, above 0, such as 20000");
  }
  ASSIGN_OR_RETURN(const int64_t min_duration_ms,
                   ParseMinDurationMs(request, absl::Seconds(30), window));
  return StormSettings{
      request.min_rate() > 0 ? request.min_rate() : kUsualMinRate,
      min_duration_ms};
}

void AddRates(const Feed& feed, const std::vector<Interval>& intervals,
              PortRates& rates) {
  for (const Interval& interval : intervals) {
    RateSpan& span =
        rates.try_emplace(interval.end, interval.start, 0.0, interval.track)
            .first->second;
    if (span.rate && interval.outcome == Interval::kKnown) {
      *span.rate += interval.rate() * feed.counter.scale;
    } else {
      span.rate.reset();
    }
  }
}

std::vector<Storm> FindInRates(const PortRates& rates, StormSettings settings,
                               Window window) {
  StormTracker tracker(settings);
  for (const auto& [end, span] : rates) {
    tracker.Observe(span.start, end, span.rate);
  }
  std::vector<Storm> storms = tracker.storms();
  if (!storms.empty() && storms.back().end == Storm::kOngoing) {
    const auto& [end, span] = *rates.rbegin();
    if (window.end - end > span.track->max_gap_ms()) {
      storms.back().end =
          end == storms.back().last_ms ? Storm::kUnknown : Storm::kCalmed;
    }
  }
  std::erase_if(storms, [&](const Storm& storm) {
    return storm.last_ms <= window.start && storm.end != Storm::kOngoing;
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

v1::CnpStorm Describe(const HostView& view, const Track& track, uint32_t port,
                      v1::StormRole role, const Storm& storm,
                      const Users& users) {
  v1::CnpStorm out;
  out.set_host(view.host().name());
  out.set_host_id(view.host().id());
  out.set_device(view.DeviceName(track.device->id()));
  out.set_port(port);
  out.set_driver(track.device->driver());
  out.set_role(role);
  *out.mutable_onset_time() = ToTimestamp(storm.onset_ms);
  out.set_began_earlier(storm.began_earlier);
  *out.mutable_last_time() = ToTimestamp(storm.last_ms);
  out.set_ongoing(storm.end == Storm::kOngoing);
  out.set_end_unknown(storm.end == Storm::kUnknown);
  out.set_peak_rate(storm.peak_rate);
  *out.mutable_peak_time() = ToTimestamp(storm.peak_ms);
  out.set_mean_rate(storm.mean_rate);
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

// Returns whether the host has a counter for this side.
absl::StatusOr<bool> AddStorms(const HostView& view, const Side& side,
                               StormSettings settings,
                               CoverageBuilder& coverage,
                               std::map<std::string, v1::CnpStorm>& found) {
  ASSIGN_OR_RETURN(
      const auto feeds,
      side.measure.Feeds(view, [](const Chunk& chunk, const CounterInfo&) {
        return chunk.values.constant();
      }));
  std::map<std::pair<std::string, uint32_t>, PortRates> ports;
  for (const Feed& feed : feeds) {
    const std::vector<Interval> intervals = feed.OwnIntervals();
    feed.Report(view, intervals, coverage);
    AddRates(feed, intervals,
             ports[{feed.series.device_id(), feed.series.port()}]);
  }
  std::optional<DeviceUsers> device_users;
  for (const auto& [port, rates] : ports) {
    for (const Storm& storm : FindInRates(rates, settings, view.window())) {
      const Track& track = *rates.upper_bound(storm.onset_ms)->second.track;
      if (!device_users) {
        ASSIGN_OR_RETURN(device_users, DeviceUsers::Of(view));
      }
      const Users users =
          device_users->During(track, {storm.onset_ms, storm.last_ms});
      if (!view.WantsLabels(*track.host) || !WantsAny(view, users)) continue;
      const v1::CnpStorm described =
          Describe(view, track, port.second, side.role, storm, users);
      found[Urgency(described, storm.onset_ms)] = described;
    }
  }
  return !feeds.empty();
}

}  // namespace

absl::StatusOr<v1::FindCnpStormsResponse> FindCnpStorms(
    const QueryContext& context, const v1::FindCnpStormsRequest& request) {
  ASSIGN_OR_RETURN(const Page page,
                   Page::Parse(request, absl::Minutes(15), context.now));
  ASSIGN_OR_RETURN(const StormSettings settings,
                   ParseSettings(request, page.window()));
  ASSIGN_OR_RETURN(const Measure sent, Measure::Parse("cnp_sent", ""));
  ASSIGN_OR_RETURN(const Measure received, Measure::Parse("cnp_received", ""));
  const Side sides[] = {{v1::STORM_ROLE_CONGESTED_RECEIVER, sent},
                        {v1::STORM_ROLE_THROTTLED_SENDER, received}};

  // Unless the filter asks for tenants, not knowing them hides no storm.
  Needs users = DeviceUsers::Required();
  if (!FiltersOwners(request.filter())) users.scope = nullptr;
  Needs needs = sent.Required();
  needs.Include(received.Required());
  needs.Include(users);

  std::map<std::string, v1::CnpStorm> storms;
  FleetScan scan(context, request.filter(), page.window());
  RETURN_IF_ERROR(scan.Run(needs, [&](const HostView& view) {
    bool has_signal = false;
    for (const Side& side : sides) {
      ASSIGN_OR_RETURN(const bool has_side, AddStorms(view, side, settings,
                                                      scan.coverage(), storms));
      has_signal |= has_side;
    }
    if (!has_signal) scan.coverage().AddHostWithoutSignal(view);
    return absl::OkStatus();
  }));

  v1::FindCnpStormsResponse response;
  response.set_next_page_token(page.Fill(storms, *response.mutable_storms()));
  *response.mutable_coverage() = scan.coverage().Finish();
  return response;
}

}  // namespace rdmascope
