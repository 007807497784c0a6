#include "aggregator/diagnosis/watch/host_state.h"

#include "aggregator/diagnosis/watch/detector.h"

namespace rdmascope {

Place::Place(HostState& of, absl::string_view kind) : host(of), scope(kind) {}

Place::~Place() = default;

const Place* HostState::Find(absl::string_view scope, const v1::Device& device,
                             const User& owner) const {
  for (const auto& place : places) {
    if (place->scope == scope && place->owner == owner &&
        place->device->id() == device.id() && place->IsFreshAt(time)) {
      return place.get();
    }
  }
  return nullptr;
}

const User& HostState::MainUser() const {
  const DeviceUse* busiest = places.front()->use;
  const auto weight = [](const DeviceUse& use) {
    return std::pair(!use.main.job.empty(), use.main_qps);
  };
  for (const auto& [id, use] : uses) {
    if (weight(use) > weight(*busiest)) busiest = &use;
  }
  return busiest->main;
}

const std::string& LabelOf(const v1::Host& host, const std::string& name) {
  const auto label = host.labels().find(name);
  static const auto* const kNone = new std::string;
  return label != host.labels().end() ? label->second : *kNone;
}

}  // namespace rdmascope
