// Where plaintext may go.

#ifndef RDMASCOPE_COMMON_TLS_LOOPBACK_H_
#define RDMASCOPE_COMMON_TLS_LOOPBACK_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/tls/tls_files.h"

namespace rdmascope {

// Of HOST:PORT, without the brackets of an IPv6 address.
absl::string_view HostOf(absl::string_view address);

// Whether the host of HOST:PORT is a loopback address, or is "localhost" and
// resolves to nothing else. No other name counts, or is looked up: what it
// resolves to can change after the check.
bool IsLoopback(absl::string_view address);

// That a server may listen on `address`, the value of `flag`. If not, an
// InvalidArgument that names both.
absl::Status CheckListen(absl::string_view flag, absl::string_view address,
                         const TlsOptions& options);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_LOOPBACK_H_
