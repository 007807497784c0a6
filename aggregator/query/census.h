// Who held which verbs objects at the end of a window.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_CENSUS_H_
#define RDMASCOPE_AGGREGATOR_QUERY_CENSUS_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/host_view.h"
#include "common/resource_types.h"

namespace rdmascope {

// One process on one device.
struct ProcessHistory {
  v1::Process process;
  // By time, up to the census. Not empty.
  std::vector<const store::v1::Observation*> observations;
  // When the last of them is known to have held.
  UnixMs read_time = 0;
  // The last in the census's block of history, so it may be from later. Null if
  // AHs were not traced.
  const v1::AhDetail* ah_detail = nullptr;

  const v1::ResourceCounts& counts() const {
    return observations.back()->counts();
  }
};

// One device's last census. It points into the view.
struct Census {
  struct Holding {
    v1::ResourceCounts counts;
    // Those that the counts are from, by counter name.
    std::map<absl::string_view, const Series*> series;
    // Empty unless the scan read them. They may be fewer than there were.
    std::vector<ProcessHistory> processes;

    // Null if the type was not counted.
    const Series* SeriesOf(const ResourceType& type) const {
      const auto found =
          series.find(ResourceCounterName(type, counts.ah_method()));
      return found == series.end() ? nullptr : found->second;
    }
  };

  // The tightest rdma cgroup over a job.
  struct Cgroup {
    uint64_t objects = 0;
    std::optional<uint64_t> max_objects;
    const Series* series = nullptr;  // That of `objects`.
  };

  const Track* track = nullptr;  // For the device and labels at the time.
  UnixMs time = 0;
  Holding total;  // Without processes.
  // All who hold something, whatever the filter's tenants and jobs.
  std::map<User, Holding> holdings;
  // Of the jobs under a limit, if the scan read the scope "cgroup".
  std::map<User, Cgroup> cgroups;
};

// What the scan must have read.
Needs CensusNeeds(const std::set<const ResourceType*>& types, bool processes);

// Those of the devices that the filter lets through. One is left out if its
// objects are gone, with the device or the boot, or if it is too old to stand
// for the window's end.
absl::StatusOr<std::vector<Census>> LastCensuses(const HostView& view);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_CENSUS_H_
