#include "agent/metrics/flags.h"

#include "absl/flags/flag.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/tls/loopback.h"
#include "common/tls/tls_flags.h"

ABSL_FLAG(
    std::string, metrics_listen, "",
    "[HOST:]PORT at which to serve /metrics for Prometheus, such as 7412. "
    "HOST is 127.0.0.1 unless given. It shows every tenant and has no "
    "TLS, so beyond loopback it needs --insecure.");

namespace rdmascope {

absl::StatusOr<std::string> MetricsAddressFromFlags() {
  std::string address = absl::GetFlag(FLAGS_metrics_listen);
  if (address.empty()) return address;
  if (!absl::StrContains(address, ':')) address = "127.0.0.1:" + address;
  // The agent's certificate is a client's, and does not protect this.
  if (IsLoopback(address) || TlsOptionsFromFlags().insecure) return address;
  return absl::InvalidArgumentError(absl::StrCat(
      "--metrics_listen: ", Quoted(address),
      " is not [HOST:]PORT on loopback. To listen there, give --insecure, "
      "which shows every tenant's names to whoever can connect, in the clear"));
}

}  // namespace rdmascope
