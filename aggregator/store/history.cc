#include "aggregator/store/history.h"

#include <cstring>
#include <utility>

namespace rdmascope {

Meanings::Meanings(absl::string_view driver,
                   std::shared_ptr<const v1::Layout> of)
    : layout(std::move(of)) {
  by_position.reserve(layout->names_size());
  for (const std::string& name : layout->names()) {
    by_position.push_back(LookUpCounter(driver, layout->scope(), name));
  }
}

Track::Track(std::shared_ptr<const v1::Host> of_host,
             std::shared_ptr<const v1::Device> of_device,
             std::shared_ptr<const Meanings> of_layout, v1::CounterSet of_set)
    : host(std::move(of_host)),
      device(std::move(of_device)),
      layout(of_layout->layout),
      meanings(std::move(of_layout)),
      set(std::move(of_set)),
      interval_ms_(std::max<int64_t>(set.interval_ms(), IntervalMs(*host))) {}

absl::string_view HostHistory::Keep(absl::string_view bytes) {
  if (bytes.empty()) return {};
  const auto copy = std::make_shared_for_overwrite<char[]>(bytes.size());
  std::memcpy(copy.get(), bytes.data(), bytes.size());
  buffers.push_back(copy);
  return {copy.get(), bytes.size()};
}

}  // namespace rdmascope
