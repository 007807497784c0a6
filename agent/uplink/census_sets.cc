#include "agent/uplink/census_sets.h"

#include <map>
#include <utility>

#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

void AddSet(const char* scope, const JobKey& owner,
            const v1::ResourceCounts& counts,
            std::vector<CensusSets::Set>& sets) {
  auto names = std::make_shared<std::vector<std::string>>();
  std::vector<uint64_t> values;
  for (const ResourceType& type : ResourceTypes()) {
    if (const std::optional<uint64_t> count = type.In(counts)) {
      names->emplace_back(ResourceCounterName(type, counts.ah_method()));
      values.push_back(*count);
    }
  }
  if (values.empty()) return;
  sets.push_back(
      {scope, owner.tenant, owner.job, std::move(names), std::move(values)});
}

// Zero of each type that `total` knows.
v1::ResourceCounts Nothing(v1::ResourceCounts total) {
  for (const ResourceType& type : ResourceTypes()) {
    if (type.In(total)) (total.*type.set)(0);
  }
  return total;
}

}  // namespace

void CensusSets::Update(const ResourceCensus& census) {
  std::map<JobKey, v1::ResourceCounts> jobs = JobTotals(census);
  std::set<JobKey> present;
  for (const auto& [job, counts] : jobs) present.insert(job);
  for (const JobKey& job : present_) {
    if (!present.contains(job)) jobs[job] = Nothing(census.total);
  }
  present_ = std::move(present);

  sets_.clear();
  AddSet(scope::kDeviceResources, {}, census.total, sets_);
  for (const auto& [job, counts] : jobs)
    AddSet(scope::kResources, job, counts, sets_);
}

}  // namespace rdmascope
