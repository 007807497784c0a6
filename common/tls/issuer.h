// Making keys and certificates. Keys are ECDSA on P-256, and all text is PEM.

#ifndef RDMASCOPE_COMMON_TLS_ISSUER_H_
#define RDMASCOPE_COMMON_TLS_ISSUER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/tls/certificate.h"

namespace rdmascope {

struct CertificateSpec {
  enum Use { kClient, kServer, kClientAndServer, kAuthority };

  // A client's, with the name that RoleUri() gives.
  static CertificateSpec ForRole(absl::string_view role, absl::string_view name,
                                 absl::Time not_before, absl::Time not_after);

  Use use = kClient;
  // At most 64 characters.
  std::string common_name;
  // As OpenSSL writes them, with no comma: "DNS:a", "IP:::1" or "URI:b://c".
  std::vector<std::string> names;
  absl::Time not_before;
  absl::Time not_after;
};

absl::StatusOr<std::string> NewPrivateKey();

// InvalidArgument if `key` is not one.
absl::StatusOr<KeyPair> SelfSigned(const CertificateSpec& spec,
                                   const std::string& key);

// A certificate authority. Cheap to copy, and thread-safe.
class Issuer {
 public:
  // It is the certificate of `authority.chain` that has the key, wherever in
  // the chain that is. An error is an InvalidArgument.
  static absl::StatusOr<Issuer> Load(const KeyPair& authority);

  // With a new key.
  absl::StatusOr<KeyPair> Issue(const CertificateSpec& spec) const;

  // For the public key of the certificate `holder`, of which nothing else
  // counts.
  absl::StatusOr<std::string> Certify(const CertificateSpec& spec,
                                      absl::string_view holder) const;

 private:
  struct Authority;

  Issuer() = default;

  std::shared_ptr<const Authority> authority_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_ISSUER_H_
