// FindLeaks.

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "aggregator/diagnosis/ah_shortages.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/diagnosis/leak_sites.h"
#include "aggregator/query/census.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/wording.h"
#include "common/proto_time.h"
#include "common/resource_types.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxSites = 20;
constexpr int kMaxTooEarly = 20;

static_assert(kLeakMinGrowth >= Calm::kSpread, "or every host is read");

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
  const char* limit = worst.limit_kind() == v1::LIMIT_KIND_CGROUP
                          ? "its cgroup's limit"
                      : worst.limit_kind() == v1::LIMIT_KIND_AH_SLOTS
                          ? "the limit of the device's AH table"
                          : "its limit";
  if (worst.has_time_to_limit() && worst.time_to_limit().seconds() == 0) {
    absl::StrAppend(&text, ": it has reached ", limit);
  } else if (worst.has_time_to_limit()) {
    absl::StrAppend(&text, ": it reaches ", limit, " in about ",
                    FormatRoughly(FromProto(worst.time_to_limit())));
  } else if (worst.time_to_limit_unknown() == kTakesNoSlots) {
    absl::StrAppend(&text, ": ", kTakesNoSlots);
  }
  return text + ".";
}

// How far apart the values of one of a host's holdings may be. Two that are
// taken for one, by their hash, only make it wider.
uint64_t WidestSpread(const HostHistory& history) {
  struct Bounds {
    uint64_t lowest = std::numeric_limits<uint64_t>::max();
    uint64_t highest = 0;
  };
  absl::flat_hash_map<size_t, Bounds> holdings;
  uint64_t widest = 0;
  const Track* track = nullptr;
  std::optional<size_t> owner;
  for (const Chunk& chunk : history.chunks) {
    if (chunk.track.get() != track) {
      track = chunk.track.get();
      owner.reset();
      if (track->layout->scope() == scope::kResources) {
        owner = absl::HashOf(track->device_id(), track->set.tenant(),
                             track->set.job());
      }
    }
    if (!owner) continue;
    if (holdings.empty()) holdings.reserve(64);
    Bounds& bounds = holdings[absl::HashOf(*owner, chunk.name())];
    bounds.lowest = std::min(bounds.lowest, chunk.values.lowest());
    bounds.highest = std::max(bounds.highest, chunk.values.highest());
    widest = std::max(widest, bounds.highest - bounds.lowest);
  }
  return widest;
}

bool HasCensus(const HostView& view) {
  return view.HasScope(scope::kDeviceResources) ||
         view.HasScope(scope::kResources);
}

// Enough to tell that a host has a census, no rise and no refusal.
decltype(Needs::first_look) FirstLook(const Needs& needs) {
  return [all = needs.counter](absl::string_view driver, absl::string_view of,
                               absl::string_view name) {
    if (of == scope::kDeviceResources)
      return name == "qp" && all(driver, of, name);
    return of != scope::kCgroup && all(driver, of, name);
  };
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
      ASSIGN_OR_RETURN(const DeviceLeaks leaks,
                       JudgeDevice(view, census, *type, settings_));
      for (const auto& [tenant, site] : leaks.sites) {
        AddSite(view, site, found_[{tenant, type->name}]);
      }
      for (const std::string& tenant : leaks.tenants_too_early) {
        too_early_[tenant].emplace(type->name);
      }
    }
    return absl::OkStatus();
  }

  // Whether a closer look at this host would change nothing.
  bool MayPassOver(const HostView& view) const {
    if (!long_enough_) return false;
    if (view.history().passed_over) return true;
    return HasCensus(view) && !view.HasScope(scope::kAhErrors) &&
           static_cast<double>(WidestSpread(view.history())) <
               settings_.min_growth;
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
      ParseMinDurationMs(request, kLeakMinDuration, page.window()));
  const uint32_t min_growth =
      request.min_growth() != 0 ? request.min_growth() : kLeakMinGrowth;

  LeakFinder finder(types, {min_duration_ms, static_cast<double>(min_growth)});
  const bool with_ahs = types.contains(FindResourceType("ah"));
  Needs needs = CensusNeeds(types, /*processes=*/true);
  // These refine an answer that is whole without them, so their scopes are not
  // needed.
  needs.Include({.counter = [&](auto driver, auto scope, auto name) {
    return scope == scope::kCgroup ||
           (with_ahs && AhShortages::Reads(driver, scope, name));
  }});
  AhShortages shortages;
  FleetScan scan(context, request.filter(), page.window());
  const auto judge = [&](const HostView& view) {
    if (!HasCensus(view)) scan.coverage().AddHostWithoutSignal(view);
    ASSIGN_OR_RETURN(const auto censuses, LastCensuses(view));
    for (const Census& census : censuses) {
      RETURN_IF_ERROR(finder.Add(view, census));
    }
    return with_ahs ? shortages.Add(view, censuses) : absl::OkStatus();
  };
  // Processes cost the most to read, and few hosts' are needed.
  CloserLook closer(context, page.window(), needs);
  needs.first_look = FirstLook(needs);
  if (min_growth >= Calm::kSpread) needs.unless_calm = &Calm::holdings;
  RETURN_IF_ERROR(scan.Run(needs, [&](const HostView& view) {
    if (!finder.MayPassOver(view)) return closer.At(view, judge);
    return with_ahs ? shortages.Add(view, {}) : absl::OkStatus();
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
  shortages.Finish(response, scan.coverage());
  *response.mutable_coverage() = scan.coverage().Finish();
  return response;
}

}  // namespace rdmascope
