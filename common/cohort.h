// Which ports are compared with one another.

#ifndef RDMASCOPE_COMMON_COHORT_H_
#define RDMASCOPE_COMMON_COHORT_H_

#include <string>

#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

// The name of the group of ports with this driver, card, link layer and
// instance type.
std::string Cohort(const v1::Host& host, const v1::Device& device);

// Whether two devices of one host are in one cohort.
bool SameModel(const v1::Device& a, const v1::Device& b);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_COHORT_H_
