#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_SOURCE_H_

#include "agent/sources/host_reader.h"
#include "agent/sources/source.h"

namespace rdmascope {

// Traces the connection manager, from when its modules are loaded.
Source CmSource(OwnerLookup look_up_owner);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_SOURCE_H_
