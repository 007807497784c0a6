// FindLeaks.

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/diagnosis/rising_floor.h"
#include "aggregator/query/census.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/wording.h"
#include "common/proto_time.h"
#include "common/resource_types.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr absl::string_view kLeakTypes[] = {"ah", "qp", "mr", "cq", "pd"};
constexpr uint32_t kUsualMinGrowth = 10;
constexpr size_t kMaxSites = 20;
constexpr int kMaxTooEarly = 20;
constexpr size_t kMaxProcesses = 5;
constexpr double kCenturyHours = 24 * 365 * 100;

absl::StatusOr<std::set<const ResourceType*>> ParseTypes(
    const v1::FindLeaksRequest& request) {
  std::set<const ResourceType*> types;
  for (const std::string& name : request.types()) {
    if (std::ranges::count(kLeakTypes, absl::string_view(name)) == 0) {
      return BadField("types", UnknownChoice("type", name, kLeakTypes));
    }
    types.insert(FindResourceType(name));
  }
  if (types.empty()) {
    for (const auto name : kLeakTypes) types.insert(FindResourceType(name));
  }
  return types;
}

// The counts since the oldest live process began. Objects die with their
// process, so what came before, a reboot included, says nothing of a leak now.
absl::StatusOr<std::vector<Level>> LevelsOf(const Series& series,
                                            const Census& census,
                                            const Census::Holding& holding,
                                            Window window) {
  UnixMs since = holding.processes.empty() ? 0 : census.time;
  for (const ProcessHistory& process : holding.processes) {
    since = std::min(since, process.observations.front()->unix_ms());
  }
  const auto flat = [](const Chunk& chunk) { return chunk.values.constant(); };
  const TimeRange range{std::max(since, window.start + 1), window.end};
  ASSIGN_OR_RETURN(std::vector<Sample> samples, series.Read(range, flat));
  const auto [low, high] =
      std::ranges::minmax_element(samples, {}, &Sample::value);
  if (samples.empty() || low->value == high->value) return std::vector<Level>();
  ASSIGN_OR_RETURN(samples, series.Read(range));

  std::vector<Level> levels;
  for (const Sample& sample : samples) {
    if (SameEpoch(*sample.track, *census.track)) {
      levels.push_back({sample.time, static_cast<double>(sample.value)});
    }
  }
  std::ranges::stable_sort(levels, {}, &Level::unix_ms);
  return levels;
}

void AddProcesses(const Census::Holding& holding, const ResourceType& type,
                  UnixMs onset, v1::LeakSite& site) {
  std::vector<v1::LeakingProcess> growers;
  for (const ProcessHistory& process : holding.processes) {
    const std::optional<uint64_t> now = type.In(process.counts());
    // A process that began after the onset began with nothing.
    uint64_t then = 0;
    for (const store::v1::Observation* seen : process.observations) {
      if (seen->unix_ms() <= onset) then = type.In(seen->counts()).value_or(0);
    }
    if (now <= then) continue;
    v1::LeakingProcess& grower = growers.emplace_back();
    *grower.mutable_process() = process.process;
    grower.set_live_count(*now);
    grower.set_growth(*now - then);
  }
  std::ranges::stable_sort(growers, std::greater(),
                           &v1::LeakingProcess::growth);
  growers.resize(std::min(growers.size(), kMaxProcesses));
  site.mutable_processes()->Add(growers.begin(), growers.end());
}

std::optional<uint64_t> LimitOf(const Census& census,
                                const ResourceType& type) {
  const auto& limits = census.track->device->limits();
  const auto limit = limits.find(std::string(type.name));
  if (limit == limits.end()) return std::nullopt;
  return limit->second;
}

// If the device is within 5% of its limit, the last time that it was not.
absl::StatusOr<std::optional<UnixMs>> FilledAt(const HostView& view,
                                               const Census& census,
                                               const ResourceType& type) {
  const std::optional<uint64_t> limit = LimitOf(census, type);
  const Series* series = census.total.SeriesOf(type);
  if (!limit || series == nullptr) return std::nullopt;
  const uint64_t full = *limit - *limit / 20;
  const uint64_t count = *type.In(census.total.counts);
  // Above the limit, the count is not what the device counts.
  if (count < full || count > *limit) return std::nullopt;
  ASSIGN_OR_RETURN(const auto samples, series->Read(view.range()));
  std::optional<UnixMs> time;
  for (const Sample& sample : samples) {
    if (sample.value < full) time = sample.time;
  }
  return time;
}

// A leak that has filled its device stands still, so it is also judged as of
// then, if it has given nothing back.
FloorVerdict Judge(std::span<const Level> levels,
                   std::optional<UnixMs> filled_at,
                   const LeakSettings& settings) {
  const FloorVerdict verdict = JudgeFloor(levels, settings);
  if (verdict.kind == FloorVerdict::kLeak || !filled_at) return verdict;
  const std::span<const Level> until_full(
      levels.begin(),
      std::ranges::upper_bound(levels, *filled_at, {}, &Level::unix_ms));
  const FloorVerdict then = JudgeFloor(until_full, settings);
  return then.kind == FloorVerdict::kLeak &&
                 levels.back().count >= until_full.back().count
             ? then
             : verdict;
}

void SetTimeToLimit(const Census& census, const ResourceType& type,
                    double device_growth_per_hour, v1::LeakSite& site) {
  if (const auto limit = LimitOf(census, type)) site.set_device_limit(*limit);
  if (const auto count = type.In(census.total.counts))
    site.set_device_count(*count);

  if (type.name == "ah" && census.track->device->driver() == "efa") {
    site.set_time_to_limit_unknown(
        "EFA gives all AHs of one PD and peer a single slot, so the kernel's "
        "count does not say how full the device is");
  } else if (!site.has_device_limit()) {
    site.set_time_to_limit_unknown("the agent could not read the limit");
  } else if (!site.has_device_count()) {
    site.set_time_to_limit_unknown("the device's total could not be counted");
  } else {
    const uint64_t room = site.device_limit() -
                          std::min(site.device_limit(), site.device_count());
    const double hours = static_cast<double>(room) / device_growth_per_hour;
    if (hours > kCenturyHours) {
      site.set_time_to_limit_unknown("the limit is over a century away");
    } else {
      *site.mutable_time_to_limit() =
          ToProto(absl::Trunc(absl::Hours(hours), absl::Seconds(1)));
    }
  }
}

// Soonest to reach a limit, then fastest. `Message` is a Leak or a LeakSite.
template <typename Message>
SortKey Urgency(const Message& message) {
  SortKey key;
  key.Ascending(message.has_time_to_limit()
                    ? message.time_to_limit().seconds()
                    : std::numeric_limits<uint64_t>::max());
  key.DescendingReal(message.growth_per_hour());
  return key;
}

std::string Summary(const v1::Leak& leak) {
  const v1::LeakSite& worst = leak.sites(0);
  std::string text = absl::StrCat(
      leak.simulated() ? "[simulated] " : "", leak.tenant(), " leaks ",
      absl::AsciiStrToUpper(leak.type()), "s on ",
      Count(leak.host_count(), "host"), ": ", Grouped(leak.live_count()),
      " live, growing by ", Rounded(leak.growth_per_hour()),
      " an hour. Start with ", worst.host(), " ", worst.device());
  if (!worst.processes().empty()) {
    const v1::Process& process = worst.processes(0).process();
    if (process.pid() != 0) absl::StrAppend(&text, ", pid ", process.pid());
    if (!process.command().empty()) {
      absl::StrAppend(&text, " (", process.command(), ")");
    }
  }
  if (worst.has_time_to_limit() && worst.time_to_limit().seconds() == 0) {
    absl::StrAppend(&text, ": it has reached its limit");
  } else if (worst.has_time_to_limit()) {
    absl::StrAppend(&text, ": it reaches its limit in about ",
                    FormatRoughly(FromProto(worst.time_to_limit())));
  }
  return text + ".";
}

class LeakFinder {
 public:
  LeakFinder(std::set<const ResourceType*> types, LeakSettings settings)
      : types_(std::move(types)), settings_(settings) {}

  absl::Status Add(const HostView& view, const Census& census) {
    const int64_t observed_ms =
        census.time -
        std::max(view.window().start, view.history().life.whole.time.first);
    const int64_t needed_ms =
        std::max(settings_.min_duration_ms,
                 (kMinLeakReadings - 1) * census.track->interval_ms());
    (observed_ms < needed_ms ? too_short_ : long_enough_) = true;
    for (const ResourceType* type : types_) {
      RETURN_IF_ERROR(AddType(view, census, *type));
    }
    return absl::OkStatus();
  }

  // No device has been observed for long enough to show a leak.
  bool could_not_judge() const { return too_short_ && !long_enough_; }

  void ListTooEarly(v1::FindLeaksResponse& response) const {
    for (const auto& [tenant, types] : too_early_) {
      if (response.too_early_to_judge_size() == kMaxTooEarly) break;
      v1::EarlyRise& rise = *response.add_too_early_to_judge();
      rise.set_tenant(tenant);
      rise.mutable_types()->Add(types.begin(), types.end());
    }
  }

  // By sort key.
  std::map<std::string, v1::Leak> Take() {
    std::map<std::string, v1::Leak> sorted;
    for (auto& [name, found] : found_) {
      v1::Leak& leak = found.leak;
      leak.set_tenant(name.first);
      leak.set_type(std::string(name.second));
      leak.set_host_count(found.hosts.size());
      for (auto& [key, site] : found.sites) *leak.add_sites() = std::move(site);
      if (leak.sites(0).has_time_to_limit()) {
        *leak.mutable_time_to_limit() = leak.sites(0).time_to_limit();
      }
      leak.set_summary(Summary(leak));
      sorted[Urgency(leak).Text(name.first).Text(name.second).Take()] = leak;
    }
    return sorted;
  }

 private:
  struct Found {
    v1::Leak leak;
    std::set<std::string> hosts;
    std::multimap<std::string, v1::LeakSite> sites;  // The most urgent.
  };

  // Every tenant is judged, as another's leak also brings the limit closer.
  absl::Status AddType(const HostView& view, const Census& census,
                       const ResourceType& type) {
    std::vector<std::pair<const User*, v1::LeakSite>> sites;
    ASSIGN_OR_RETURN(const auto filled_at, FilledAt(view, census, type));
    double device_growth = 0;
    for (const auto& [user, holding] : census.holdings) {
      const Series* series = holding.SeriesOf(type);
      if (series == nullptr) continue;
      ASSIGN_OR_RETURN(const auto levels,
                       LevelsOf(*series, census, holding, view.window()));
      const FloorVerdict verdict = Judge(levels, filled_at, settings_);
      device_growth += verdict.growth_per_hour;
      if (!view.WantsOwner(user.tenant, user.job)) continue;
      if (verdict.kind == FloorVerdict::kTooEarly) {
        too_early_[user.tenant].emplace(type.name);
      }
      if (verdict.kind != FloorVerdict::kLeak) continue;

      v1::LeakSite& site = sites.emplace_back(&user, v1::LeakSite()).second;
      site.set_host(view.host().name());
      site.set_host_id(view.host().id());
      site.set_device(view.DeviceName(census.track->device->id()));
      site.set_driver(census.track->device->driver());
      site.set_job(user.job);
      site.set_live_count(*type.In(holding.counts));
      if (type.name == "ah") site.set_ah_method(holding.counts.ah_method());
      site.set_growth_per_hour(verdict.growth_per_hour);
      *site.mutable_onset_time() = ToTimestamp(verdict.onset_ms);
      AddProcesses(holding, type, verdict.onset_ms, site);
    }
    for (auto& [user, site] : sites) {
      SetTimeToLimit(census, type, device_growth, site);
      AddSite(view, site, found_[{user->tenant, type.name}]);
    }
    return absl::OkStatus();
  }

  static void AddSite(const HostView& view, const v1::LeakSite& site,
                      Found& found) {
    v1::Leak& leak = found.leak;
    if (leak.site_count() == 0 ||
        FromProto(site.onset_time()) < FromProto(leak.onset_time())) {
      *leak.mutable_onset_time() = site.onset_time();
    }
    leak.set_site_count(leak.site_count() + 1);
    leak.set_live_count(leak.live_count() + site.live_count());
    leak.set_growth_per_hour(leak.growth_per_hour() + site.growth_per_hour());
    if (view.host().simulated()) leak.set_simulated(true);
    found.hosts.insert(site.host_id());
    found.sites.emplace(Urgency(site).Take(), site);
    if (found.sites.size() > kMaxSites) {
      found.sites.erase(std::prev(found.sites.end()));
    }
  }

  std::set<const ResourceType*> types_;
  LeakSettings settings_;
  // By tenant and type.
  std::map<std::pair<std::string, absl::string_view>, Found> found_;
  bool too_short_ = false;
  bool long_enough_ = false;
  // Types, by tenant.
  std::map<std::string, std::set<std::string>> too_early_;
};

}  // namespace

absl::StatusOr<v1::FindLeaksResponse> FindLeaks(
    const QueryContext& context, const v1::FindLeaksRequest& request) {
  ASSIGN_OR_RETURN(const Page page,
                   Page::Parse(request, absl::Hours(1), context.now));
  ASSIGN_OR_RETURN(const auto types, ParseTypes(request));
  ASSIGN_OR_RETURN(
      const int64_t min_duration_ms,
      ParseMinDurationMs(request, absl::Minutes(5), page.window()));
  const uint32_t min_growth =
      request.min_growth() != 0 ? request.min_growth() : kUsualMinGrowth;

  LeakFinder finder(types, {min_duration_ms, static_cast<double>(min_growth)});
  FleetScan scan(context, request.filter(), page.window());
  RETURN_IF_ERROR(scan.Run(
      CensusNeeds(types, /*processes=*/true), [&](const HostView& view) {
        ASSIGN_OR_RETURN(const auto censuses, LastCensuses(view));
        if (view.series().empty()) scan.coverage().AddHostWithoutSignal(view);
        for (const Census& census : censuses) {
          RETURN_IF_ERROR(finder.Add(view, census));
        }
        return absl::OkStatus();
      }));

  if (finder.could_not_judge()) {
    scan.coverage().Warn(absl::StrCat(
        "too little history in this window to judge: a leak takes ",
        FormatRoughly(absl::Milliseconds(min_duration_ms)),
        " (min_duration) and ", kMinLeakReadings, " readings"));
  }

  auto leaks = finder.Take();
  v1::FindLeaksResponse response;
  response.set_next_page_token(page.Fill(leaks, *response.mutable_leaks()));
  finder.ListTooEarly(response);
  *response.mutable_coverage() = scan.coverage().Finish();
  return response;
}

}  // namespace rdmascope
