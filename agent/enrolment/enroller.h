#ifndef RDMASCOPE_AGENT_ENROLMENT_ENROLLER_H_
#define RDMASCOPE_AGENT_ENROLMENT_ENROLLER_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/tls/dialer.h"

namespace rdmascope {

// In the error of a Dial() that gave up waiting for the first enrolment.
inline constexpr char kNoAnswerYet[] = "there is no answer yet";

struct EnrolmentOptions {
  std::string host_id;
  std::string state_dir;
  // Read at each attempt. Renewal does without it.
  std::string join_token_file;
};

// `dialer`, which must have TLS, showing each aggregator a certificate from
// that aggregator. From the first Dial() of an address on, a thread gets and
// renews it; until there is one, Dial() fails and says why. Certificates are
// kept only in memory, as the key is enough to get another.
//
// InvalidArgument if the host has neither a key nor a join token.
absl::StatusOr<Dialer> WithEnrolment(const Dialer& dialer,
                                     const EnrolmentOptions& options);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_ENROLMENT_ENROLLER_H_
