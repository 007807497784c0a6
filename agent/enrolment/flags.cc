#include "agent/enrolment/flags.h"

#include "absl/flags/flag.h"
#include "agent/enrolment/enroller.h"
#include "common/status_macros.h"
#include "common/tls/tls_flags.h"

ABSL_FLAG(std::string, join_token_file, "",
          "A file with a join token, to get and renew a certificate with, in "
          "place of --tls_cert. It needs --tls_ca and --state_dir.");

namespace rdmascope {

absl::StatusOr<Dialer> DialerFromFlags(const std::string& host_id,
                                       const std::string& state_dir) {
  const TlsOptions tls = TlsOptionsFromFlags();
  const std::string token_file = absl::GetFlag(FLAGS_join_token_file);
  ASSIGN_OR_RETURN(Dialer dialer, Dialer::Create(tls));
  dialer = dialer.Unhurried();
  if (tls.enabled() && tls.cert.empty() == token_file.empty()) {
    return absl::InvalidArgumentError(
        "with --tls_ca, give either --tls_cert or --join_token_file");
  }
  if (token_file.empty()) return dialer;
  if (!tls.enabled() || state_dir.empty()) {
    return absl::InvalidArgumentError(
        "--join_token_file needs --tls_ca, to know the aggregator by, and "
        "--state_dir, to keep this host's key in");
  }
  return WithEnrolment(dialer, {host_id, state_dir, token_file});
}

bool EnrolsByFlags() { return !absl::GetFlag(FLAGS_join_token_file).empty(); }

}  // namespace rdmascope
