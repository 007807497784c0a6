#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CQ_CQ_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CQ_CQ_SOURCE_H_

#include "agent/sources/source.h"

namespace rdmascope {

// Traces the completion queues of kernel modules. The probes on polling may use
// `cpu_percent` of one core, and are left out if that is 0.
Source CqSource(double cpu_percent);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CQ_CQ_SOURCE_H_
