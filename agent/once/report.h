// What the formats of --once share.

#ifndef RDMASCOPE_AGENT_ONCE_REPORT_H_
#define RDMASCOPE_AGENT_ONCE_REPORT_H_

#include "agent/snapshot.h"
#include "rdmascope/v1/once.pb.h"

namespace rdmascope {

// Looks the counters up in the catalogue, and resolves them into signals.
v1::HostReport MakeReport(const v1::Host& host, const Snapshot& snapshot);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_ONCE_REPORT_H_
