#ifndef RDMASCOPE_AGENT_SOURCES_SETS_PORT_READER_H_
#define RDMASCOPE_AGENT_SOURCES_SETS_PORT_READER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "agent/sources/backoff.h"
#include "agent/sources/sets/qp_points.h"

namespace rdmascope {

// The points of every set on one port. Not thread-safe.
class PortReader {
 public:
  PortReader(DeviceAddress address, uint32_t port, ProcessLookup look_up);

  // `point` must outlive this. One that contradicts an earlier one is only
  // reported.
  void Add(const SamplingPoint& point);

  // Also undoes the settings of ours that no point wants.
  void Read(const Tick& tick, absl::StatusOr<PortSettings>& settings,
            DeviceReport& report);

 private:
  using Names = std::shared_ptr<const std::vector<std::string>>;

  struct OptionalPoint {
    const SamplingPoint* config;
    Names names;
    Backoff enabling;
    absl::Duration start;
  };

  struct FlowPoint {
    const SamplingPoint* config;
    Names names;
    Backoff creating;
    absl::Duration start;
    std::unique_ptr<FlowCounter> counter;
  };

  void ReadOptional(const Tick& tick, absl::StatusOr<PortSettings>& settings,
                    DeviceReport& report);
  absl::Status ReadFlows(const Tick& tick, size_t index,
                         const PointReport& out);

  DeviceAddress address_;
  uint32_t port_;
  std::vector<const SamplingPoint*> accepted_;
  // Each with the one that it contradicts.
  std::vector<std::pair<const SamplingPoint*, const SamplingPoint*>> refused_;
  WantedSettings wanted_;
  Backoff releasing_;
  QpPoints qps_;
  std::vector<OptionalPoint> optional_;
  std::vector<FlowPoint> flows_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SETS_PORT_READER_H_
