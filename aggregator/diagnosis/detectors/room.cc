#include "aggregator/diagnosis/detectors/room.h"

#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {

Room::Room(Knobs& knobs)
    : types_{{"ah", "ah", "AH"}, {"ah", "ah_slots", "AH slot"},
             {"qp", "qp", "QP"}, {"mr", "mr", "MR"},
             {"cq", "cq", "CQ"}, {"pd", "pd", "PD"}},
      cgroup_count_(knobs.Counter(scope::kCgroup, "objects")),
      cgroup_limit_(knobs.Counter(scope::kCgroup, "max_objects")) {
  for (Type& type : types_) {
    const auto total = [&](v1::AhMethod method) {
      return knobs.Counter(
          scope::kDeviceResources,
          ResourceCounterName(*FindResourceType(type.signal), method));
    };
    type.held = knobs.Signal(type.signal);
    type.total[0] = total(v1::AH_METHOD_EXACT);
    type.total[1] = total(v1::AH_METHOD_ESTIMATED);
  }
}

double Room::Total(const Place& total, size_t type) const {
  return std::fmax(total[types_[type].total[0]], total[types_[type].total[1]]);
}

std::optional<Quota> Room::OfDevice(const Place& total,
                                    const Type& type) const {
  const size_t index = &type - types_.data();
  const double count = Total(total, index);
  if (std::isnan(count)) return std::nullopt;
  const v1::LimitKind kind = DeviceLimitKind(total.device->driver(), type.name);
  if ((kind == v1::LIMIT_KIND_AH_SLOTS) != (index == kAhSlots))
    return std::nullopt;
  const auto limit = total.device->limits().find(type.name);
  if (limit == total.device->limits().end() || limit->second == 0) {
    return std::nullopt;
  }
  return Quota{kind, static_cast<uint64_t>(count), limit->second};
}

std::optional<Quota> Room::OfCgroup(const Place& cgroup) const {
  // A limit of 0 keeps a job off the device on purpose.
  if (!(cgroup[cgroup_count_] >= 0 && cgroup[cgroup_limit_] > 0)) {
    return std::nullopt;
  }
  return Quota{v1::LIMIT_KIND_CGROUP,
               static_cast<uint64_t>(cgroup[cgroup_count_]),
               static_cast<uint64_t>(cgroup[cgroup_limit_])};
}

std::vector<Quota> Room::Quotas(const Place& holder, const Type& type) const {
  std::vector<Quota> quotas;
  const HostState& host = holder.host;
  if (const Place* total = host.Find(scope::kDeviceResources, *holder.device)) {
    if (const auto quota = OfDevice(*total, type)) quotas.push_back(*quota);
  }
  if (const Place* cgroup =
          host.Find(scope::kCgroup, *holder.device, holder.owner)) {
    if (const auto quota = OfCgroup(*cgroup)) quotas.push_back(*quota);
  }
  return quotas;
}

}  // namespace rdmascope
