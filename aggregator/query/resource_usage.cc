// ListResourceUsage.

#include <algorithm>
#include <set>

#include "aggregator/query/budget.h"
#include "aggregator/query/census.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/grouping.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/wording.h"
#include "aggregator/store/process_log.h"
#include "common/proto_time.h"
#include "common/resource_types.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr absl::string_view kUsualGroups[] = {"tenant"};
constexpr absl::string_view kValidGroups[] = {
    "tenant", "job", "host", "device", "driver", "process", "fleet"};

absl::StatusOr<const ResourceType*> ParseOrder(const std::string& name) {
  if (const auto* type = FindResourceType(name.empty() ? "ah" : name)) {
    return type;
  }
  std::vector<absl::string_view> names;
  for (const ResourceType& type : ResourceTypes()) names.push_back(type.name);
  return BadField("order_by", UnknownChoice("type", name, names));
}

class UsageTable {
 public:
  explicit UsageTable(const Grouping& grouping) : grouping_(grouping) {}

  void Add(const HostView& view, const Census& census) {
    for (const auto& [user, holding] : census.holdings) {
      if (!view.WantsOwner(user.tenant, user.job)) continue;
      const Users users = {user};
      const Member member{view, *census.track->host, *census.track->device, 0,
                          users};
      if (!grouping_.Has("process")) {
        Sum(grouping_.Key(member), member, holding.counts, census.time);
        continue;
      }
      for (const ProcessHistory& owner : holding.processes) {
        lags_ |= owner.read_time < census.time;
        const std::string key =
            grouping_.Key(member) + ProcessKey(owner.process, /*device_id=*/"");
        const bool first_device = !rows_.contains(key);
        v1::ResourceUsage& row =
            Sum(key, member, owner.counts(), owner.read_time);
        *row.mutable_process() = owner.process;
        // Destinations do not add up over devices.
        row.clear_ah_detail();
        if (first_device && owner.ah_detail != nullptr) {
          *row.mutable_ah_detail() = *owner.ah_detail;
        }
      }
    }
  }

  size_t size() const { return rows_.size(); }

  // Some process's counts are from before its device's census.
  bool lags() const { return lags_; }

  // By sort key.
  std::map<std::string, v1::ResourceUsage> Take(const ResourceType& order) {
    std::map<std::string, v1::ResourceUsage> sorted;
    for (auto& [key, row] : rows_) {
      const uint64_t count = order.In(row.counts()).value_or(0);
      sorted[SortKey().Descending(count).Take() + key] = std::move(row);
    }
    return sorted;
  }

 private:
  v1::ResourceUsage& Sum(const std::string& key, const Member& member,
                         const v1::ResourceCounts& counts, UnixMs time) {
    const auto [entry, is_new] = rows_.try_emplace(key);
    v1::ResourceUsage& row = entry->second;
    if (is_new) grouping_.Describe(key, *row.mutable_group());
    if (is_new || absl::FromUnixMillis(time) < FromProto(row.read_time())) {
      *row.mutable_read_time() = ToTimestamp(time);
    }
    if (member.host.simulated()) row.set_simulated(true);
    AddResourceCounts(counts, *row.mutable_counts());
    for (const ResourceType& type : ResourceTypes()) {
      const std::string name(type.name);
      // The kernel's own few AHs are never in an estimate, and only EFA has
      // slots.
      const bool expected =
          name == "ah_slots"
              ? member.device.driver() == "efa" &&
                    member.users.begin()->tenant != kKernelTenant
              : name != "ah" || member.users.begin()->tenant != kKernelTenant;
      if (expected && !type.In(counts) &&
          std::ranges::count(row.incomplete_types(), name) == 0) {
        row.add_incomplete_types(name);
      }
    }
    return row;
  }

  const Grouping& grouping_;
  bool lags_ = false;
  std::map<std::string, v1::ResourceUsage> rows_;
};

bool DroppedProcesses(const HostView& view) {
  return std::ranges::any_of(view.history().processes,
                             &store::v1::ProcessTable::truncated);
}

}  // namespace

absl::StatusOr<v1::ListResourceUsageResponse> ListResourceUsage(
    const QueryContext& context, const v1::ListResourceUsageRequest& request) {
  ASSIGN_OR_RETURN(const Page page,
                   Page::Parse(request, absl::Minutes(5), context.now));
  ASSIGN_OR_RETURN(const ResourceType* order, ParseOrder(request.order_by()));
  Grouping::Names names = request.group_by();
  const bool by_process = std::ranges::count(names, "process") > 0;
  if (by_process) names.Add("host");  // A pid means nothing without it.
  ASSIGN_OR_RETURN(const Grouping grouping,
                   Grouping::Parse(names, kUsualGroups, kValidGroups));

  std::set<const ResourceType*> types;
  for (const ResourceType& type : ResourceTypes()) types.insert(&type);
  UsageTable table(grouping);
  uint64_t capped_hosts = 0;
  FleetScan scan(context, request.filter(), page.window());
  grouping.ExpectLabels(scan);
  RETURN_IF_ERROR(
      scan.Run(CensusNeeds(types, by_process), [&](const HostView& view) {
        ASSIGN_OR_RETURN(const auto censuses, LastCensuses(view));
        if (view.series().empty()) scan.coverage().AddHostWithoutSignal(view);
        for (const Census& census : censuses) table.Add(view, census);
        capped_hosts += DroppedProcesses(view);
        return Budget::CheckGroups(table.size());
      }));
  if (table.lags()) {
    scan.coverage().Warn(
        "a process keeps only 16 readings an hour, so some counts are from an "
        "earlier read_time; sums by tenant, job and host are from the window's "
        "end");
  }
  if (capped_hosts > 0) {
    scan.coverage().Warn(absl::StrCat(
        Count(capped_hosts, "host"),
        " had more processes than are kept, so the smallest may be missing; "
        "sums by tenant, job and host are whole"));
  }

  auto rows = table.Take(*order);
  v1::ListResourceUsageResponse response;
  response.set_next_page_token(page.Fill(rows, *response.mutable_usage()));
  *response.mutable_coverage() = scan.coverage().Finish();
  return response;
}

}  // namespace rdmascope
