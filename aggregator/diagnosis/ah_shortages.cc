#include "aggregator/diagnosis/ah_shortages.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "aggregator/diagnosis/leak_sites.h"
#include "aggregator/query/tenant_history.h"
#include "aggregator/query/watch.h"
#include "aggregator/query/wording.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxShares = 10;

using Shares = std::map<User, uint64_t>;

// A device's id, and the job whose cgroup refused if the device did not.
using Place = std::pair<std::string, std::optional<User>>;

struct Refusals {
  v1::LimitKind kind;
  Shares by_job;
};

const ResourceType& Ah() { return *FindResourceType("ah"); }

User OwnerOf(const Series& series) {
  return {series.set().tenant(), series.set().job()};
}

// The times around the censuses that found a device at its limit.
absl::StatusOr<TimeSet> FullTimes(const HostView& view,
                                  const v1::Device& device) {
  TimeSet full;
  const auto limit = device.limits().find("ah");
  if (limit == device.limits().end()) return full;
  const ResourceType& type = LimitedType(device, Ah());
  for (const Series& series : view.series()) {
    if (series.scope() != scope::kDeviceResources ||
        series.device_id() != device.id() ||
        (series.name() != ResourceCounterName(type, v1::AH_METHOD_EXACT) &&
         series.name() != ResourceCounterName(type, v1::AH_METHOD_ESTIMATED))) {
      continue;
    }
    ASSIGN_OR_RETURN(const auto samples, series.Read(view.range()));
    for (const Sample& sample : samples) {
      if (!Quota{.count = sample.value, .limit = limit->second}.Full())
        continue;
      const int64_t interval_ms = sample.track->interval_ms();
      full.Add({sample.time - interval_ms, sample.time + interval_ms});
    }
  }
  return full;
}

bool UnderCgroupLimit(const HostView& view, const Series& failures) {
  return std::ranges::any_of(view.series(), [&](const Series& series) {
    return series.scope() == scope::kCgroup &&
           series.device_id() == failures.device_id() &&
           OwnerOf(series) == OwnerOf(failures);
  });
}

absl::StatusOr<std::map<Place, Refusals>> FindRefusals(const HostView& view) {
  std::map<Place, Refusals> places;
  if (!view.HasScope(scope::kAhErrors)) return places;
  Watches watches(view);
  for (const Series& series : view.series()) {
    if (series.scope() != scope::kAhErrors || !view.Wants(series.device(), 0)) {
      continue;
    }
    ASSIGN_OR_RETURN(const auto samples, series.Read(view.range()));
    ASSIGN_OR_RETURN(const TimeSet full, FullTimes(view, series.device()));
    const bool limited = UnderCgroupLimit(view, series);
    for (const Interval& interval : watches.Intervals(series, samples)) {
      if (!CountsIn(interval, view.window()) || interval.increase == 0 ||
          !view.WantsLabels(*interval.track->host)) {
        continue;
      }
      const v1::LimitKind kind =
          RefusingLimit(series.set().instance(), series.driver(),
                        full.Overlaps({interval.start, interval.end}), limited);
      if (kind == v1::LIMIT_KIND_UNSPECIFIED) continue;
      Place place(series.device_id(), std::nullopt);
      if (kind == v1::LIMIT_KIND_CGROUP) place.second = OwnerOf(series);
      places[place].kind = kind;
      places[place].by_job[OwnerOf(series)] += interval.increase;
    }
  }
  return places;
}

// Sets the count and limit, and returns who holds that count.
Shares DeviceRoom(const Census& census, v1::AhShortage& shortage) {
  if (const std::optional<Quota> quota = DeviceQuota(census, Ah())) {
    shortage.set_count(quota->count);
    shortage.set_limit(quota->limit);
  }
  const ResourceType& type = LimitedType(*census.track->device, Ah());
  Shares holders;
  for (const auto& [user, holding] : census.holdings) {
    if (type.In(holding.counts) > 0) holders[user] = *type.In(holding.counts);
  }
  return holders;
}

// The same. Who else is under the job's cgroup is not known.
Shares CgroupRoom(const Census& census, const User& job,
                  v1::AhShortage& shortage) {
  const auto cgroup = census.cgroups.find(job);
  if (cgroup == census.cgroups.end()) return {};
  shortage.set_count(cgroup->second.objects);
  shortage.set_limit(*cgroup->second.max_objects);
  const auto holding = census.holdings.find(job);
  if (holding == census.holdings.end()) return {};
  const v1::ResourceCounts& held = holding->second.counts;
  return {{job, held.ah() + held.qp() + held.cq() + held.mr() + held.pd() +
                    held.srq()}};
}

// Returns their sum.
uint64_t ListShares(const Shares& shares,
                    google::protobuf::RepeatedPtrField<v1::TenantShare>& out) {
  TopRows<v1::TenantShare> largest(kMaxShares);
  uint64_t sum = 0;
  for (const auto& [user, count] : shares) {
    v1::TenantShare share;
    share.set_tenant(user.tenant);
    share.set_job(user.job);
    share.set_count(count);
    largest.Add(SortKey().Descending(count), std::move(share));
    sum += count;
  }
  largest.MoveTo(out);
  return sum;
}

std::string Summary(const v1::AhShortage& shortage, uint64_t refused) {
  const bool cgroup = shortage.limit_kind() == v1::LIMIT_KIND_CGROUP;
  std::string text =
      absl::StrCat(shortage.simulated() ? "[simulated] " : "",
                   cgroup ? "A cgroup's rdma.max on " : "", shortage.host(),
                   " ", shortage.device(), " refused ", Count(refused, "AH"),
                   shortage.refused_size() > 1 ? ", the most to " : " to ",
                   shortage.refused(0).tenant(), ".");
  if (!shortage.has_count()) return text;
  const char* unit = cgroup ? "object"
                     : shortage.limit_kind() == v1::LIMIT_KIND_AH_SLOTS ? "slot"
                                                                        : "AH";
  absl::StrAppend(&text, " It now has ", Grouped(shortage.count()), " of ",
                  Count(shortage.limit(), unit), " in use");
  if (!shortage.holders().empty()) {
    absl::StrAppend(&text, ", and ", shortage.holders(0).tenant(), " holds ",
                    Grouped(shortage.holders(0).count()));
  }
  return text + ".";
}

}  // namespace

bool AhShortages::Reads(absl::string_view /*driver*/, absl::string_view scope,
                        absl::string_view name) {
  return scope == scope::kAhErrors ||
         (scope == scope::kAhCalls && name == "creates") ||
         (IsResourceScope(scope) && name == "ah_slots");
}

absl::Status AhShortages::Add(const HostView& view,
                              std::span<const Census> censuses) {
  const HostHistory& history = view.history();
  const bool traced = history.passed_over ? history.life.calm.traces_ahs
                                          : view.HasScope(scope::kAhCalls);
  if (view.Reported() && !view.inventory().devices.empty() &&
      (!traced || !Watch(view, "", scope::kAhErrors).blind().empty())) {
    ++untraced_hosts_;
  }
  ASSIGN_OR_RETURN(const auto places, FindRefusals(view));
  for (const auto& [place, refusals] : places) {
    v1::AhShortage shortage;
    Shares holders;
    bool withheld = false;
    for (const Census& census : censuses) {
      if (census.track->device->id() != place.first) continue;
      withheld = census.total.series.contains(kCensusMark);
      holders = place.second ? CgroupRoom(census, *place.second, shortage)
                             : DeviceRoom(census, shortage);
    }
    const auto wanted = [&](const auto& share) {
      return view.WantsOwner(share.first.tenant, share.first.job);
    };
    if (std::ranges::none_of(refusals.by_job, wanted) &&
        std::ranges::none_of(holders, wanted)) {
      continue;
    }
    shortage.set_host(view.host().name());
    shortage.set_host_id(view.host().id());
    shortage.set_device(view.DeviceName(place.first));
    shortage.set_limit_kind(refusals.kind);
    shortage.set_simulated(view.host().simulated());
    ListShares(holders, *shortage.mutable_holders());
    const uint64_t refused =
        ListShares(refusals.by_job, *shortage.mutable_refused());
    shortage.set_summary(
        Summary(shortage, refused) +
        (withheld ? " Who else holds room there is withheld." : ""));
    worst_.Add(SortKey().Descending(refused), std::move(shortage));
  }
  return absl::OkStatus();
}

void AhShortages::Finish(v1::FindLeaksResponse& response,
                         CoverageBuilder& coverage) {
  worst_.MoveTo(*response.mutable_ah_shortages());
  if (untraced_hosts_ > 0) {
    coverage.Remark(
        absl::StrCat(Grouped(untraced_hosts_), " with refused AHs not traced"));
  }
}

}  // namespace rdmascope
