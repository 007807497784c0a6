// Judges the jobs on one device: who leaks there, and how long that can go on.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_LEAK_SITES_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_LEAK_SITES_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/diagnosis/limits.h"
#include "aggregator/diagnosis/rising_floor.h"
#include "aggregator/query/census.h"

namespace rdmascope {

// LeakSite.time_to_limit_unknown for a leak that EFA's table does not feel.
inline constexpr char kTakesNoSlots[] =
    "the leaked AHs go to peers that already have a slot, so they cost kernel "
    "memory but never fill the device's table";

// The type whose count a device holds against its limit for `type`.
const ResourceType& LimitedType(const v1::Device& device,
                                const ResourceType& type);

// Unset if the device's limit or total is unknown. It has no growth.
std::optional<Quota> DeviceQuota(const Census& census,
                                 const ResourceType& type);

// Those of the jobs that the filter lets through.
struct DeviceLeaks {
  std::vector<std::pair<std::string, v1::LeakSite>> sites;  // With the tenant.
  std::vector<std::string> tenants_too_early;
};

absl::StatusOr<DeviceLeaks> JudgeDevice(const HostView& view,
                                        const Census& census,
                                        const ResourceType& type,
                                        const LeakSettings& settings);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_LEAK_SITES_H_
