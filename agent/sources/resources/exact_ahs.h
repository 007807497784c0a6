#ifndef RDMASCOPE_AGENT_SOURCES_RESOURCES_EXACT_AHS_H_
#define RDMASCOPE_AGENT_SOURCES_RESOURCES_EXACT_AHS_H_

#include "agent/snapshot.h"

namespace rdmascope {

// `census` with the AHs of `exact` in place of its own. An owner that only
// `exact` lists is added if it holds any.
ResourceCensus WithExactAhs(ResourceCensus census, const ResourceCensus& exact);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_RESOURCES_EXACT_AHS_H_
