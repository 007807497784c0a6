#include "aggregator/store/history.h"

#include <cstring>
#include <utility>

#include "common/catalog/trace_scopes.h"
#include "common/protocol.h"

namespace rdmascope {

Meanings::Meanings(absl::string_view driver,
                   std::shared_ptr<const v1::Layout> of)
    : layout(std::move(of)) {
  by_position.reserve(layout->names_size());
  for (const std::string& name : layout->names()) {
    by_position.push_back(LookUpCounter(driver, layout->scope(), name));
  }
  calm_cues = CalmCues::Of(*layout, by_position);
}

Track::Track(std::shared_ptr<const v1::Host> of_host,
             std::shared_ptr<const v1::Device> of_device,
             std::shared_ptr<const Meanings> of_layout, v1::CounterSet of_set)
    : meanings(std::move(of_layout)),
      host(std::move(of_host)),
      device(std::move(of_device)),
      layout(meanings->layout),
      set(std::move(of_set)),
      interval_ms_(std::max<int64_t>(set.interval_ms(), IntervalMs(*host))),
      port_(set.port()),
      device_id_(device->id().begin(), device->id().end()) {
  const std::string& of = layout->scope();
  const bool stays = IsResourceScope(of) || of == scope::kCgroup ||
                     FindTraceScope(of) != nullptr;
  if (port_ == 0 && device->ports_size() == 1 && !stays) {
    port_ = device->ports(0).number();
  }
}

absl::string_view HostHistory::Keep(absl::string_view bytes) {
  if (bytes.empty()) return {};
  const auto copy = std::make_shared_for_overwrite<char[]>(bytes.size());
  std::memcpy(copy.get(), bytes.data(), bytes.size());
  buffers.push_back(copy);
  return {copy.get(), bytes.size()};
}

}  // namespace rdmascope
