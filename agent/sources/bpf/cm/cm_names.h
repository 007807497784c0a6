// The kernel's names for why a connection failed. A number that has none is
// given as digits.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_NAMES_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_NAMES_H_

#include <string>

namespace rdmascope {

// An ib_cm_rej_reason without "IB_CM_REJ_" or, for iWARP's negative statuses,
// the errno's name.
std::string RejectReasonName(int status);

// An ib_wc_status without "IB_WC_".
std::string CompletionStatusName(int status);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_NAMES_H_
