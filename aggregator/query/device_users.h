#ifndef RDMASCOPE_AGGREGATOR_QUERY_DEVICE_USERS_H_
#define RDMASCOPE_AGGREGATOR_QUERY_DEVICE_USERS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/coverage.h"
#include "aggregator/query/host_view.h"

namespace rdmascope {

struct User {
  std::string tenant;
  std::string job;

  bool operator==(const User&) const = default;
  bool operator<(const User& other) const {
    return tenant != other.tenant ? tenant < other.tenant : job < other.job;
  }
};

// Has kUnknownTenant if the agent could not see who was there.
using Users = std::set<User>;

// Whether the filter's tenants and jobs let a port with these users through.
bool WantsAny(const v1::Filter& filter, const Users& users);

// Stands for a device as such, when asking who used it.
Track WholeDevice(std::shared_ptr<const v1::Host> host,
                  std::shared_ptr<const v1::Device> device);

// Who was using each device of a host, and so its ports, at each time: those
// who held a QP or CQ on it, or else own the whole host or device.
class DeviceUsers {
 public:
  // What the scan must have read.
  static Needs Required();

  static absl::StatusOr<DeviceUsers> Of(const HostView& view);

  // A set that has an owner of its own is used by that owner alone.
  Users At(const Track& track, UnixMs time) const;

  // All who used it at some time in `window`.
  Users During(const Track& track, Window window) const;

  // The times at which At() may change for a device, in order.
  const std::vector<UnixMs>& Changes(const std::string& device_id) const;

 private:
  struct Timeline {
    std::vector<TimeRange> observed;
    std::map<User, std::vector<TimeRange>> using_it;
    std::vector<UnixMs> changes;
  };

  std::map<std::string, Timeline> devices_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_DEVICE_USERS_H_
