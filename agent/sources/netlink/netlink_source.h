#ifndef RDMASCOPE_AGENT_SOURCES_NETLINK_NETLINK_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_NETLINK_NETLINK_SOURCE_H_

#include "agent/sources/netlink/channel.h"
#include "agent/sources/source.h"

namespace rdmascope {

// Reads each port's driver counters in one round trip, and names the driver.
Source NetlinkSource(NetlinkConnector connect = ConnectNetlink);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_NETLINK_NETLINK_SOURCE_H_
