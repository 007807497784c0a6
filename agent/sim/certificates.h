#ifndef RDMASCOPE_AGENT_SIM_CERTIFICATES_H_
#define RDMASCOPE_AGENT_SIM_CERTIFICATES_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "common/tls/dialer.h"

namespace rdmascope::sim {

// How the host with this id reaches an aggregator.
using DialerOfHost = std::function<Dialer(const std::string& host_id)>;

// With TLS, each host is issued a certificate of its own whenever it connects,
// by the authority in --tls_ca whose key is in the file `ca_key`. An error is
// an InvalidArgument that names the flag.
absl::StatusOr<DialerOfHost> DialersFor(const TlsOptions& options,
                                        const std::string& ca_key);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_CERTIFICATES_H_
