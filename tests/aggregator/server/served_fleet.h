// FleetApi over a made-up fleet, without a transport.

#ifndef RDMASCOPE_TESTS_AGGREGATOR_SERVER_SERVED_FLEET_H_
#define RDMASCOPE_TESTS_AGGREGATOR_SERVER_SERVED_FLEET_H_

#include <memory>
#include <string>

#include "aggregator/server/fleet_api.h"
#include "aggregator/server/monitor.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {

inline Call As(Role role, const std::string& name = "someone") {
  return {[=] { return Caller{role, name}; }, [] { return false; }};
}

class ServedFleet : public TestFleet {
 public:
  // After the last Send(). The clock then stands still.
  const FleetApi& Serve(const QueryLimits& limits = {}) {
    Commit();
    const auto clock = [time = now()] { return time; };
    if (!monitor_) monitor_ = Must(Monitor::Start(store(), {}, clock));
    api_ = std::make_unique<FleetApi>(store(), *monitor_, clock, limits);
    return *api_;
  }

 private:
  std::unique_ptr<Monitor> monitor_;
  std::unique_ptr<FleetApi> api_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_SERVER_SERVED_FLEET_H_
