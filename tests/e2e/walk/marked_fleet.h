// A made-up fleet of two tenants, in which all that is one's carries a marker.

#ifndef RDMASCOPE_TESTS_E2E_WALK_MARKED_FLEET_H_
#define RDMASCOPE_TESTS_E2E_WALK_MARKED_FLEET_H_

#include <string>

#include "absl/time/time.h"

namespace rdmascope {

// The marked tenant's name, and that of its job, command, host, device, label,
// counter, counter set, peer and incident.
inline constexpr char kMarker[] = "zqx";

// The other is "red". It shares "dev0" of the host "shared" with the marked
// tenant, and had "handed" before it. Both leak, see a storm, are refused AHs
// and fail to connect, in the half hour before `end`. Then all hosts depart.
void WriteMarkedFleet(const std::string& data_dir, absl::Time end);

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_E2E_WALK_MARKED_FLEET_H_
