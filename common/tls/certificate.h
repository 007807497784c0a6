// What an X.509 certificate says.

#ifndef RDMASCOPE_COMMON_TLS_CERTIFICATE_H_
#define RDMASCOPE_COMMON_TLS_CERTIFICATE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace rdmascope {

// Its names are whatever bytes its maker chose: show them through Quoted().
struct Certificate {
  // The first one in `pem`, which is not verified. An error is an
  // InvalidArgument, and quotes nothing of `pem`.
  static absl::StatusOr<Certificate> Parse(absl::string_view pem);

  // Such as "expired at 2026-01-02T03:04:05Z". Empty while it is valid.
  std::string TimeTrouble(absl::Time now) const;

  // As in RFC 2253: "CN=a,O=b".
  std::string subject;
  std::string common_name;
  std::string issuer;
  std::vector<std::string> uris;
  std::vector<std::string> dns_names;
  std::vector<std::string> emails;
  // In upper-case hex, as `openssl x509 -serial` prints it.
  std::string serial;
  // The SHA-256 of its public key's DER, in hex.
  std::string key_id;
  absl::Time not_before;
  absl::Time not_after;
  bool is_ca = false;
  // By its extended key usage. Without one, it is for both.
  bool for_servers = false;
  bool for_clients = false;
};

// A certificate, then its issuers, and its private key. All are PEM.
struct KeyPair {
  std::string chain;
  std::string key;
};

// The 32 bytes.
std::string Sha256(absl::string_view bytes);

// "2026-01-02T03:04:05Z".
std::string WholeSeconds(absl::Time time);

// The name that gives a certificate its role, unless the aggregator has rules
// of its own: "rdmascope://agent/NAME", with NAME percent-encoded.
std::string RoleUri(absl::string_view role, absl::string_view name);
std::string PercentDecoded(absl::string_view text);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_CERTIFICATE_H_
