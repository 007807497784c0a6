// The scopes of the connection manager's message counts. Each is named for its
// folder under ports/N in sysfs.

#ifndef RDMASCOPE_COMMON_CM_SCOPES_H_
#define RDMASCOPE_COMMON_CM_SCOPES_H_

namespace rdmascope::scope {

inline constexpr char kCmTxMsgs[] = "cm_tx_msgs";
inline constexpr char kCmTxRetries[] = "cm_tx_retries";
inline constexpr char kCmRxMsgs[] = "cm_rx_msgs";
inline constexpr char kCmRxDuplicates[] = "cm_rx_duplicates";

}  // namespace rdmascope::scope

#endif  // RDMASCOPE_COMMON_CM_SCOPES_H_
