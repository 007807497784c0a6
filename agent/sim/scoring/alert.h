#ifndef RDMASCOPE_AGENT_SIM_SCORING_ALERT_H_
#define RDMASCOPE_AGENT_SIM_SCORING_ALERT_H_

#include <string>
#include <vector>

#include "absl/time/time.h"

namespace rdmascope::sim {

// What an on-call engineer is told: an incident of warning severity or above,
// or a threshold that fires.
struct Alert {
  struct Suspect {
    std::string host;
    std::string device;  // May be empty.
  };

  std::string kind;
  bool pages = false;  // At any time.
  absl::Time opened;   // By the aggregator's clock.
  // These three are as when it opened.
  std::vector<std::string> hosts;
  std::string summary;
  Suspect first_suspect;
  Suspect last_suspect;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SCORING_ALERT_H_
