#ifndef RDMASCOPE_AGENT_SOURCES_RESOURCES_RESOURCE_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_RESOURCES_RESOURCE_SOURCE_H_

#include "agent/sources/netlink/channel.h"
#include "agent/sources/resources/census.h"
#include "agent/sources/resources/cgroup_limits.h"
#include "agent/sources/source.h"

namespace rdmascope {

// Takes a census of each device's verbs objects when it first sees the device,
// and then whenever one is due. Reads the owners' cgroup limits at each tick.
Source ResourceSource(ProcessLookup look_up,
                      NetlinkConnector connect = ConnectNetlink,
                      CgroupRoots cgroup_roots = {});

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_RESOURCES_RESOURCE_SOURCE_H_
