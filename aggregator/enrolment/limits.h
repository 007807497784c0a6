#ifndef RDMASCOPE_AGGREGATOR_ENROLMENT_LIMITS_H_
#define RDMASCOPE_AGGREGATOR_ENROLMENT_LIMITS_H_

#include <cstddef>

#include "absl/time/time.h"

namespace rdmascope {

// The config's access.enrolment.
struct EnrolmentLimits {
  // Of a certificate.
  absl::Duration lifetime = absl::Hours(7 * 24);
  size_t max_hosts = 200'000;
  // New hosts. A second's worth may come at once.
  double per_second = 50;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ENROLMENT_LIMITS_H_
