// The part of --check that asks each aggregator whether it takes this host.

#ifndef RDMASCOPE_AGENT_CHECK_AGGREGATORS_H_
#define RDMASCOPE_AGENT_CHECK_AGGREGATORS_H_

#include <string>
#include <vector>

#include "agent/check/checklist.h"
#include "common/tls/dialer.h"
#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

// Opens a stream to each as the agent would, enrolling if `dialer` does, and
// sends no batch. An agent may be running meanwhile.
Checklist CheckAggregators(const std::vector<std::string>& addresses,
                           const Dialer& dialer, const v1::Host& host,
                           const std::string& state_dir);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_CHECK_AGGREGATORS_H_
