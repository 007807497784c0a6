// The private key that this host enrols with.

#ifndef RDMASCOPE_AGENT_ENROLMENT_HOST_KEY_H_
#define RDMASCOPE_AGENT_ENROLMENT_HOST_KEY_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/tls/certificate.h"

namespace rdmascope {

// It is named for the host id, so a clone of this disk makes a key of its own.
std::string HostKeyPath(const std::string& state_dir,
                        const std::string& host_id);

// The key, in a certificate that it signs itself. A new key is made if there is
// none, or it is damaged, and is on disk before it is returned: an aggregator
// that knew a key which the host had lost would lock the host out.
absl::StatusOr<KeyPair> LoadOrMakeHostKey(const std::string& path);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_ENROLMENT_HOST_KEY_H_
