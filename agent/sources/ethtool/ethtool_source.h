#ifndef RDMASCOPE_AGENT_SOURCES_ETHTOOL_ETHTOOL_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_ETHTOOL_ETHTOOL_SOURCE_H_

#include <memory>

#include "absl/time/time.h"
#include "agent/sources/ethtool/ethtool.h"
#include "agent/sources/source.h"

namespace rdmascope {

// Reads the pause, discard and marking statistics of the interface beneath each
// Ethernet port, once for each physical port.
//
// The kernel serves one such call at a time, so one that hangs would take every
// device's thread with it. A device therefore waits for its turn here, and goes
// without if one call has lasted for `patience`.
Source EthtoolSource(absl::Duration patience,
                     std::unique_ptr<Ethtool> ethtool = KernelEthtool());

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_ETHTOOL_ETHTOOL_SOURCE_H_
