#include "agent/sim/certificates.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/status_macros.h"
#include "common/tls/issuer.h"

namespace rdmascope::sim {
namespace {

class SelfIssued final : public IdentitySource {
 public:
  SelfIssued(Issuer issuer, std::string host_id)
      : issuer_(std::move(issuer)), host_id_(std::move(host_id)) {}

  absl::StatusOr<KeyPair> IdentityFor(const std::string& /*address*/) override {
    const absl::Time now = absl::Now();
    return issuer_.Issue(CertificateSpec::ForRole(
        "agent", host_id_, now - absl::Hours(1), now + absl::Hours(24)));
  }

 private:
  const Issuer issuer_;
  const std::string host_id_;
};

}  // namespace

absl::StatusOr<DialerOfHost> DialersFor(const TlsOptions& options,
                                        const std::string& ca_key) {
  if (!options.cert.empty() || options.ca.empty() != ca_key.empty()) {
    return absl::InvalidArgumentError(
        "each host needs a certificate of its own: for TLS, give --tls_ca and "
        "--tls_ca_key, and no --tls_cert");
  }
  ASSIGN_OR_RETURN(const Dialer dialer, Dialer::Create(options));
  if (ca_key.empty()) {
    return DialerOfHost(
        [dialer](const std::string&) { return Dialer(dialer); });
  }
  KeyPair authority;
  ASSIGN_OR_RETURN(authority.chain, ReadPemFile("--tls_ca", options.ca));
  ASSIGN_OR_RETURN(authority.key, ReadPemFile("--tls_ca_key", ca_key));
  const absl::StatusOr<Issuer> issuer = Issuer::Load(authority);
  if (!issuer.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--tls_ca_key: ", ca_key, ": ", issuer.status().message()));
  }
  return DialerOfHost([dialer, issuer = *issuer](const std::string& host_id) {
    return dialer.As(std::make_shared<SelfIssued>(issuer, host_id));
  });
}

}  // namespace rdmascope::sim
