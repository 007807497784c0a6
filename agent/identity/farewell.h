// Whether the host goes away with the agent.

#ifndef RDMASCOPE_AGENT_IDENTITY_FAREWELL_H_
#define RDMASCOPE_AGENT_IDENTITY_FAREWELL_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

// --farewell: "agent", "reboot", "departing", or "auto", which gives
// FAREWELL_UNSPECIFIED and leaves the choice to DetectFarewell().
absl::StatusOr<v1::Farewell> ParseFarewell(absl::string_view flag);

// What systemd is doing to the host now. Takes two seconds at most. Without
// evidence of a shutdown, only the agent is stopping.
v1::Farewell DetectFarewell(const std::string& host_root = "/",
                            const std::string& systemctl = "systemctl");

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_IDENTITY_FAREWELL_H_
