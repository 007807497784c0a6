// The trace sets that are simulated, and the events that fill them.

#ifndef RDMASCOPE_AGENT_SIM_MODEL_FLOWS_H_
#define RDMASCOPE_AGENT_SIM_MODEL_FLOWS_H_

#include <string>

#include "agent/sim/model/plan.h"

namespace rdmascope::sim {

struct TraceLayouts {
  Layout ah_calls;
  Layout ah_errors;
  Layout cq;
  Layout cq_polls;
  Layout busiest_cqs;
  Layout cm;
  Layout cm_rejects;
  Layout cm_peers;
};
const TraceLayouts& Traced();

// Each of these adds flows on the first device of a host, if it is traced.

// `error` is the name of an errno.
void AddAhFailures(const JobPlan& job, const Period& period, double per_second,
                   const std::string& error, HostPlan& host);

// Connections that succeed.
void AddConnections(const JobPlan& job, const Period& period, double per_second,
                    HostPlan& host);

enum class CmFailure { kRejected, kTimedOut, kNoRoute };
void AddCmFailures(const JobPlan& job, const Period& period, double per_second,
                   CmFailure failure, const std::string& peer, HostPlan& host);

// Interrupts of a storage module's CQs. After each, the first poll comes in
// about `latency_us`, and the budget runs out `reschedules` times.
void AddCqWork(const Period& period, double per_second, double latency_us,
               double reschedules, HostPlan& host);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_FLOWS_H_
