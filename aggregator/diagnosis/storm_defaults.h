// What FindCnpStorms and the detector both take for a storm, unless told.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_STORM_DEFAULTS_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_STORM_DEFAULTS_H_

#include "absl/time/time.h"
#include "aggregator/diagnosis/baseline.h"

namespace rdmascope {

// The floor is one fully congested flow, at DCQCN's one CNP every 50
// microseconds.
inline constexpr Bar kCnpBar = {.floor = 20'000, .ratio = 3};
inline constexpr absl::Duration kCnpHold = absl::Seconds(30);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_STORM_DEFAULTS_H_
