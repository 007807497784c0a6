#ifndef RDMASCOPE_AGENT_SOURCES_VERBS_VERBS_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_VERBS_VERBS_SOURCE_H_

#include "agent/sources/source.h"

namespace rdmascope {

// Reads each device's limits once, and counts the events that the kernel sends
// to every open context.
Source VerbsSource();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_VERBS_VERBS_SOURCE_H_
