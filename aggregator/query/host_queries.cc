// ListHosts and GetHost.

#include <algorithm>
#include <optional>

#include "aggregator/query/counter_kind.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/history_scan.h"
#include "aggregator/query/host_troubles.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/watch.h"
#include "common/catalog/meanings.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr absl::Duration kUsualWindow = absl::Minutes(5);

bool AnyScope(absl::string_view) { return true; }

v1::HostSummary Summarise(const HostView& view) {
  v1::HostSummary summary;
  *summary.mutable_host() = view.host();
  summary.set_state(view.state());
  *summary.mutable_first_report_time() =
      ToTimestamp(view.history().life.whole.time.first);
  if (view.last_report()) {
    *summary.mutable_last_report_time() = ToTimestamp(*view.last_report());
  }
  summary.set_farewell(view.farewell());
  for (const auto& device : view.inventory().devices) {
    *summary.add_devices() = *device;
  }
  for (const v1::SourceStatus& source : view.inventory().sources) {
    *summary.add_sources() = source;
  }
  for (const v1::HostFlag& flag : FlagsOf(view)) *summary.add_flags() = flag;
  return summary;
}

absl::StatusOr<bool> HadWantedOwner(const HostView& view) {
  ASSIGN_OR_RETURN(const DeviceUsers users, DeviceUsers::Of(view));
  for (const auto& device : view.inventory().devices) {
    const Track whole = WholeDevice(view.inventory().host, device);
    if (view.Wants(*device, 0) &&
        WantsAny(view.filter(), users.During(whole, view.window()))) {
      return true;
    }
  }
  return false;
}

// The id of the host with this id, or else the last to have this name.
absl::StatusOr<std::string> ResolveHost(const QueryContext& context,
                                        const std::string& name,
                                        Window window) {
  v1::Filter filter;
  filter.add_hosts(name);
  const Selection selection{
      .time = ScanRange(window), .wants_host = [&](const HostLife& life) {
        return life.whole.time.first <= window.end && life.WasCalled(name);
      }};
  std::optional<std::string> id;
  std::tuple<bool, bool, std::optional<UnixMs>> best;
  RETURN_IF_ERROR(ScanHistory(context, selection, [&](const HostHistory& host) {
    const HostView view(host, window, filter);
    const std::tuple fit(view.host().id() == name, view.host().name() == name,
                         view.last_report());
    if (!id || fit > best) {
      id = view.host().id();
      best = fit;
    }
    return absl::OkStatus();
  }));
  if (id) return *id;
  return absl::NotFoundError(
      absl::StrCat("host: none had the name or id ", Quoted(name),
                   " by the window's end; ListHosts has them all"));
}

std::optional<double> MeanRate(const std::vector<Interval>& intervals,
                               Window window) {
  double increase = 0;
  double seconds = 0;
  for (const Interval& interval : intervals) {
    if (interval.outcome == Interval::kKnown && window.Contains(interval.end)) {
      increase += static_cast<double>(interval.increase);
      seconds += interval.seconds;
    }
  }
  if (seconds == 0) return std::nullopt;
  return increase / seconds;
}

// Twice this and a host's inventory fit a client's usual limit of 4 MiB.
constexpr size_t kMaxCounterBytes = size_t{1280} << 10;

absl::Status AddCounter(const HostView& view, const Series& series,
                        Watches& watches, CoverageBuilder& coverage,
                        v1::GetHostResponse& response) {
  ASSIGN_OR_RETURN(const auto samples, series.Read(view.range()));
  if (samples.empty() || !view.window().Contains(samples.back().time)) {
    return absl::OkStatus();
  }
  const CounterInfo info = series.info();
  v1::CounterValue& counter = *response.add_counters();
  counter.set_device(view.DeviceName(series.device_id()));
  counter.set_port(series.set().port());
  counter.set_counter(series.counter());
  counter.set_tenant(series.set().tenant());
  counter.set_job(series.set().job());
  counter.set_instance(series.set().instance());
  counter.set_value(samples.back().value);
  *counter.mutable_read_time() = ToTimestamp(samples.back().time);
  counter.set_kind(ToProto(info.kind));
  counter.set_unit(std::string(info.unit));
  if (info.signal != nullptr)
    counter.set_signal(std::string(info.signal->name));
  counter.set_description(MeaningOf(series.scope(), series.name(), info));
  counter.set_saturated(info.IsSaturated(samples.back().value));
  if (CountsUp(info.kind)) {
    const std::vector<Interval> intervals = watches.Intervals(series, samples);
    coverage.AddIntervals(intervals);
    if (const auto rate = MeanRate(intervals, view.window())) {
      counter.set_rate(*rate);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::ListHostsResponse> ListHosts(
    const QueryContext& context, const v1::ListHostsRequest& request) {
  ASSIGN_OR_RETURN(Page page, Page::Parse(request, kUsualWindow, context.now));
  const bool by_owner = FiltersOwners(request.filter());
  Needs needs{.scope = AnyScope};
  if (by_owner) needs.Include(DeviceUsers::Required());

  std::map<std::string, v1::HostSummary> hosts;
  FleetScan scan(context, request.filter(), page.window());
  RETURN_IF_ERROR(scan.Run(needs, [&](const HostView& view) {
    const std::string key =
        SortKey().Text(view.host().name()).Text(view.host().id()).Take();
    if (page.Passed(key)) return absl::OkStatus();
    if (by_owner) {
      ASSIGN_OR_RETURN(const bool wanted, HadWantedOwner(view));
      if (!wanted) return absl::OkStatus();
    }
    hosts[key] = Summarise(view);
    if (hosts.size() > page.size() + 1) hosts.erase(std::prev(hosts.end()));
    return absl::OkStatus();
  }));

  v1::ListHostsResponse response;
  response.set_next_page_token(page.Fill(hosts, *response.mutable_hosts()));
  *response.mutable_coverage() = scan.coverage().Finish();
  return response;
}

absl::StatusOr<v1::GetHostResponse> GetHost(const QueryContext& context,
                                            const v1::GetHostRequest& request) {
  if (request.host().empty()) {
    return BadField("host", "give a name or id from ListHosts");
  }
  ASSIGN_OR_RETURN(const Window window,
                   ParseWindow(request, kUsualWindow, context.now));
  ASSIGN_OR_RETURN(const std::string id,
                   ResolveHost(context, request.host(), window));

  // Not a FleetScan: a host that has left the fleet can still be looked up.
  const Needs needs{.counter = [](auto...) { return true; }, .scope = AnyScope};
  const Selection selection{
      .time = ScanRange(window),
      .wants_host =
          [&](const HostLife& life) { return life.host().id() == id; },
      .wants_counter = needs.counter};
  v1::Filter filter;
  filter.add_hosts(id);
  CoverageBuilder coverage = CoverageOf(context, window, filter);
  v1::GetHostResponse response;
  RETURN_IF_ERROR(ScanHistory(context, selection, [&](const HostHistory& host) {
    const HostView view(host, window, filter);
    *response.mutable_summary() = Summarise(view);
    if (view.Asked()) coverage.AddHost(view, needs);
    Watches watches(view);
    size_t bytes[2] = {};  // Of the hardware's counters, and of tenants'.
    size_t left_out = 0;
    for (const Series& series : view.series()) {
      size_t& used = bytes[!series.set().tenant().empty()];
      if (used > kMaxCounterBytes) {
        ++left_out;
        continue;
      }
      const int next = response.counters_size();
      RETURN_IF_ERROR(AddCounter(view, series, watches, coverage, response));
      if (response.counters_size() > next)
        used += response.counters(next).ByteSizeLong();
    }
    if (left_out > 0) {
      coverage.Warn(
          absl::StrCat("up to ", left_out,
                       " counters are left out, past the limit of 1.25 MiB; "
                       "shorten the window, or ask QueryRange"));
    }
    return absl::OkStatus();
  }));
  *response.mutable_coverage() = coverage.Finish();
  return response;
}

}  // namespace rdmascope
