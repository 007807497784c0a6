#ifndef RDMASCOPE_COMMON_TLS_HANDSHAKE_H_
#define RDMASCOPE_COMMON_TLS_HANDSHAKE_H_

#include <string>

#include "absl/time/time.h"

namespace rdmascope {

// gRPC says only that a handshake failed. This tries one with the aggregator at
// `address`, trusting the bundle `ca`, and sends nothing else. Empty if it
// works or nothing answers within two seconds.
std::string WhyHandshakeFails(const std::string& address, const std::string& ca,
                              absl::Time now);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_HANDSHAKE_H_
