#ifndef RDMASCOPE_AGENT_SOURCES_SYSFS_SYSFS_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_SYSFS_SYSFS_SOURCE_H_

#include "agent/sources/source.h"

namespace rdmascope {

// Reads each port's state and rate and every directory of counters, but leaves
// out a port's hw_counters if an earlier source has read them.
Source SysfsSource();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SYSFS_SYSFS_SOURCE_H_
