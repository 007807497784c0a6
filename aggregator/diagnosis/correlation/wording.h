// Findings and incidents in words.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_WORDING_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_WORDING_H_

#include <span>
#include <string>

#include "aggregator/diagnosis/correlation/case.h"

namespace rdmascope {

// All but its end time.
v1::Finding Describe(const Finding& finding);

// What is wrong, where, how widely, for whom, and after what. `findings` are
// all of the incident's, the likeliest source first.
std::string Summarise(const v1::Incident& incident,
                      std::span<const v1::Finding* const> findings,
                      const Kinds& kinds);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_WORDING_H_
