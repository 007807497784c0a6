// What the formats of --once share.

#ifndef RDMASCOPE_AGENT_ONCE_REPORT_H_
#define RDMASCOPE_AGENT_ONCE_REPORT_H_

#include <string>

#include "agent/snapshot.h"
#include "rdmascope/v1/once.pb.h"

namespace rdmascope {

// Looks the counters up in the catalogue, and resolves them into signals.
v1::HostReport MakeReport(const v1::Host& host, const Snapshot& snapshot);

// Without an exponent, and with a fraction only if it has one.
std::string FormatNumber(double value);

// Such as "working".
std::string StateName(v1::SourceState state);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_ONCE_REPORT_H_
