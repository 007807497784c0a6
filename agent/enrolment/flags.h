#ifndef RDMASCOPE_AGENT_ENROLMENT_FLAGS_H_
#define RDMASCOPE_AGENT_ENROLMENT_FLAGS_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/tls/dialer.h"

namespace rdmascope {

// How this host reaches its aggregators, by --join_token_file and the flags of
// TLS. InvalidArgument names the flag that is wrong.
absl::StatusOr<Dialer> DialerFromFlags(const std::string& host_id,
                                       const std::string& state_dir);

// Whether that is by a join token.
bool EnrolsByFlags();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_ENROLMENT_FLAGS_H_
