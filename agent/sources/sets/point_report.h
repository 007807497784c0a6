#ifndef RDMASCOPE_AGENT_SOURCES_SETS_POINT_REPORT_H_
#define RDMASCOPE_AGENT_SOURCES_SETS_POINT_REPORT_H_

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "agent/sources/sets/config.h"
#include "agent/sources/source.h"

namespace rdmascope {

// What one point says of one port.
struct PointReport {
  const SamplingPoint& point;
  uint32_t port;
  DeviceReport& device;

  // The reading's own instance, if any, goes after the point's name.
  void Add(Reading reading) const {
    reading.port = port;
    reading.scope = point.scope;
    reading.instance = absl::StrCat(
        point.name, reading.instance.empty() ? "" : "/", reading.instance);
    device.Add(std::move(reading));
  }

  void AddProblem(absl::string_view cause) const {
    device.AddProblem(port, point.scope, "",
                      absl::StrCat(point.name, ": ", cause));
  }
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SETS_POINT_REPORT_H_
