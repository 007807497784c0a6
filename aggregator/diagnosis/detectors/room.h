#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_ROOM_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_ROOM_H_

#include <optional>
#include <vector>

#include "aggregator/diagnosis/detectors/knobs.h"
#include "aggregator/diagnosis/limits.h"
#include "aggregator/diagnosis/watch/host_state.h"

namespace rdmascope {

// The types of object that can run out, and the limits on them at a place.
class Room {
 public:
  struct Type {
    // As in Device.limits.
    const char* name;
    const char* signal;
    const char* noun;
    // One job's count, and the device's by either of two counters.
    Slot held;
    Slot total[2];
  };

  // Indexes in types().
  static constexpr size_t kAh = 0;
  static constexpr size_t kAhSlots = 1;

  explicit Room(Knobs& knobs);

  const std::vector<Type>& types() const { return types_; }

  // These take a place of the scope kDeviceResources.
  double Total(const Place& total, size_t type) const;
  std::optional<Quota> OfDevice(const Place& total, const Type& type) const;

  // Takes a place of the scope kCgroup.
  std::optional<Quota> OfCgroup(const Place& cgroup) const;

  // All that one job's objects count against, without growth.
  std::vector<Quota> Quotas(const Place& holder, const Type& type) const;

 private:
  std::vector<Type> types_;
  Slot cgroup_count_;
  Slot cgroup_limit_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_ROOM_H_
