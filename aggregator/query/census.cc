#include "aggregator/query/census.h"

#include <algorithm>
#include <utility>

#include "aggregator/store/process_log.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

using store::v1::Observation;

// A host that fell silent this recently still counts, as last seen.
constexpr int64_t kStandsForMs = 5 * 60'000;

bool StillStands(const Sample& sample, const HostView& view) {
  const Window window = view.window();
  const Track& track = *sample.track;
  const auto same_device = [&](const auto& device) {
    return device->id() == track.device->id() &&
           device->incarnation() == track.device->incarnation();
  };
  return window.end - sample.time <=
             std::max(track.max_gap_ms(),
                      std::min(window.length_ms(), kStandsForMs)) &&
         view.farewell() != v1::FAREWELL_HOST_DEPARTING &&
         view.farewell() != v1::FAREWELL_HOST_REBOOTING &&
         track.host->boot_id() == view.host().boot_id() &&
         std::ranges::any_of(view.inventory().devices, same_device);
}

bool HoldsNothing(const v1::ResourceCounts& counts) {
  return std::ranges::none_of(ResourceTypes(), [&](const ResourceType& type) {
    return type.In(counts) > 0;
  });
}

// Gives each holding its processes that were there at the census.
void AddProcesses(const HostHistory& history,
                  std::map<std::string, Census>& censuses) {
  std::map<std::string, std::vector<const store::v1::ProcessRow*>> by_process;
  for (const store::v1::ProcessTable& table : history.processes) {
    for (const store::v1::ProcessRow& row : table.rows()) {
      by_process[ProcessKey(row.process(), row.device_id())].push_back(&row);
    }
  }
  for (const auto& [key, rows] : by_process) {
    ProcessHistory process{rows.back()->process()};
    const auto census = censuses.find(rows.back()->device_id());
    if (census == censuses.end()) continue;
    const auto holding = census->second.holdings.find(
        {process.process.tenant(), process.process.job()});
    if (holding == census->second.holdings.end()) continue;

    std::vector<const Observation*>& seen = process.observations;
    for (const store::v1::ProcessRow* row : rows) {
      for (const Observation& one : row->observations()) seen.push_back(&one);
    }
    std::ranges::sort(seen, {}, &Observation::unix_ms);
    const UnixMs time = census->second.time;
    if (seen.empty() || seen.front()->unix_ms() > time ||
        seen.back()->unix_ms() < time) {
      continue;
    }
    const auto later =
        std::ranges::upper_bound(seen, time, {}, &Observation::unix_ms);
    const Observation& last = **(later - 1);
    const bool unchanged = later != seen.end() && SameCounts(last, **later);
    process.read_time = unchanged ? time : last.unix_ms();
    for (const store::v1::ProcessRow* row : rows) {
      if (row->has_ah_detail() &&
          last.counts().ah_method() == v1::AH_METHOD_EXACT &&
          std::ranges::count(row->observations(), last.unix_ms(),
                             &Observation::unix_ms) > 0) {
        process.ah_detail = &row->ah_detail();
      }
    }
    seen.erase(later, seen.end());
    holding->second.processes.push_back(std::move(process));
  }
}

absl::Status AddCgroups(const HostView& view, Census& census) {
  for (const Series& series : view.series()) {
    if (series.scope() != scope::kCgroup ||
        series.device_id() != census.track->device->id()) {
      continue;
    }
    ASSIGN_OR_RETURN(const auto samples,
                     series.Read({census.time, view.window().end}));
    if (samples.empty()) continue;
    Census::Cgroup& cgroup =
        census.cgroups[{series.set().tenant(), series.set().job()}];
    if (series.name() == "max_objects") cgroup.max_objects = samples[0].value;
    if (series.name() == "objects") {
      cgroup.objects = samples[0].value;
      cgroup.series = &series;
    }
  }
  std::erase_if(census.cgroups, [](const auto& entry) {
    return entry.second.series == nullptr || !entry.second.max_objects;
  });
  return absl::OkStatus();
}

}  // namespace

Needs CensusNeeds(const std::set<const ResourceType*>& types, bool processes) {
  std::set<absl::string_view> names;
  for (const ResourceType* type : types) {
    names.insert(ResourceCounterName(*type, v1::AH_METHOD_ESTIMATED));
    names.insert(ResourceCounterName(*type, v1::AH_METHOD_EXACT));
  }
  return {.counter =
              [names](absl::string_view, absl::string_view scope,
                      absl::string_view name) {
                return IsResourceScope(scope) && names.contains(name);
              },
          .scope = IsResourceScope,
          .processes = processes};
}

absl::StatusOr<std::vector<Census>> LastCensuses(const HostView& view) {
  std::vector<std::pair<const Series*, Sample>> last_samples;
  std::map<std::string, Census> censuses;
  for (const Series& series : view.series()) {
    if (!IsResourceScope(series.scope()) || !view.Wants(series.device(), 0)) {
      continue;
    }
    ASSIGN_OR_RETURN(const auto samples,
                     series.Read(view.range(), [](auto&) { return true; }));
    if (samples.empty() || !StillStands(samples.back(), view) ||
        !view.WantsLabels(*samples.back().track->host)) {
      continue;
    }
    last_samples.emplace_back(&series, samples.back());
    Census& census = censuses[series.device_id()];
    if (samples.back().time > census.time) {
      census.time = samples.back().time;
      census.track = samples.back().track;
    }
  }

  for (const auto& [series, sample] : last_samples) {
    Census& census = censuses.at(series->device_id());
    const v1::CounterSet& set = series->set();
    if (sample.time != census.time) continue;
    Census::Holding& holding = series->scope() == scope::kDeviceResources
                                   ? census.total
                                   : census.holdings[{set.tenant(), set.job()}];
    SetResourceCounter(series->name(), sample.value, holding.counts);
    holding.series[series->name()] = series;
  }
  AddProcesses(view.history(), censuses);

  std::vector<Census> list;
  for (auto& [id, census] : censuses) {
    std::erase_if(census.holdings, [](const auto& holding) {
      return HoldsNothing(holding.second.counts);
    });
    RETURN_IF_ERROR(AddCgroups(view, census));
    list.push_back(std::move(census));
  }
  return list;
}

}  // namespace rdmascope
