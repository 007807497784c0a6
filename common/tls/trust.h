#ifndef RDMASCOPE_COMMON_TLS_TRUST_H_
#define RDMASCOPE_COMMON_TLS_TRUST_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/tls/certificate.h"

struct x509_store_st;

namespace rdmascope {

// A client's certificate that leads to a trusted authority.
struct VerifiedClient {
  Certificate leaf;
  // That authority's subject.
  std::string authority;
  // Of every certificate on the way there, and the earliest end among them.
  std::vector<std::string> serials;
  absl::Time expiry = absl::InfiniteFuture();
};

// A bundle of certificate authorities, which need not be roots. Cheap to copy,
// and thread-safe.
class Trust {
 public:
  // An error is an InvalidArgument.
  static absl::StatusOr<Trust> Parse(absl::string_view pem);

  // `chain` is PEM, the client's own certificate first. An error is an
  // Unauthenticated that tells its holder what is wrong.
  absl::StatusOr<VerifiedClient> VerifyClient(absl::string_view chain,
                                              absl::Time now) const;

 private:
  Trust() = default;

  std::shared_ptr<x509_store_st> store_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_TRUST_H_
