// The scenarios: seeded plans with ground truth, to examine detectors with.

#ifndef RDMASCOPE_AGENT_SIM_SCENARIOS_LIBRARY_H_
#define RDMASCOPE_AGENT_SIM_SCENARIOS_LIBRARY_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/sim/model/plan.h"

namespace rdmascope::sim {

class Stage;

struct Scenario {
  std::string name;
  std::string description;
  bool healthy;
  std::function<void(Stage&)> build;

  // The same seed gives the same plan.
  Plan MakePlan(uint64_t seed) const;
};

std::span<const Scenario> Scenarios();

// `names` has commas between scenarios' names, "faults", "healthy" and "all".
absl::StatusOr<std::vector<const Scenario*>> ChooseScenarios(
    absl::string_view names);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SCENARIOS_LIBRARY_H_
