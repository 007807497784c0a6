#ifndef RDMASCOPE_AGENT_SOURCES_RESOURCES_RESOURCE_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_RESOURCES_RESOURCE_SOURCE_H_

#include "agent/sources/netlink/channel.h"
#include "agent/sources/resources/census.h"
#include "agent/sources/source.h"

namespace rdmascope {

// Takes a census of each device's verbs objects when it first sees the device,
// and then whenever one is due.
Source ResourceSource(ProcessLookup look_up,
                      NetlinkConnector connect = ConnectNetlink);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_RESOURCES_RESOURCE_SOURCE_H_
