#ifndef RDMASCOPE_AGENT_SIM_MODEL_PACKER_H_
#define RDMASCOPE_AGENT_SIM_MODEL_PACKER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "absl/strings/string_view.h"
#include "agent/parcel.h"
#include "agent/sim/model/hardware.h"

namespace rdmascope::sim {

// As v1::CounterSet.
struct SetShape {
  const Layout& layout;
  uint32_t port = 0;
  absl::string_view tenant;
  absl::string_view job;
  absl::string_view instance;
  uint32_t interval_ms = 0;
  int64_t start_us = 0;
};

// Fills one parcel in place, tick after tick. The agent's Batcher compares each
// snapshot with the last; this is told when the schema changes, which is what
// lets years of host time be simulated in seconds.
class Packer {
 public:
  // Starts a batch. Without a `schema`, the same devices and sets must follow
  // as last time. With one, they are added to it.
  void Begin(std::shared_ptr<v1::Schema> schema);

  // The sets that follow belong to this device.
  void AddDevice(const v1::Device& device);
  uint32_t device() const { return devices_ - 1; }

  // Lists a set that is not read at this tick.
  void List(const SetShape& shape) {
    if (schema_ != nullptr) Describe(shape);
    ++sets_;
  }
  // Lists a set, and returns where its values go.
  std::span<uint64_t> Read(const SetShape& shape);

  Parcel& parcel() { return parcel_; }

 private:
  void Describe(const SetShape& shape);

  Parcel parcel_;
  std::shared_ptr<v1::Schema> schema_;  // Only in the tick that makes it.
  std::map<const Layout*, uint32_t> layouts_;
  uint32_t devices_ = 0;
  uint32_t sets_ = 0;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_PACKER_H_
