#include "common/tls/trust.h"

#include <openssl/err.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/openssl.h"

namespace rdmascope {
namespace {

absl::Status Refusal(X509_STORE_CTX& context, const Certificate& leaf,
                     absl::Time now) {
  const int error = X509_STORE_CTX_get_error(&context);
  X509* const culprit = X509_STORE_CTX_get_current_cert(&context);
  const Certificate bad = culprit ? openssl::Describe(*culprit) : leaf;
  std::string why;
  switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
      why = bad.TimeTrouble(now);
      break;
    case X509_V_ERR_INVALID_PURPOSE:
      why = "is not for clients: it lacks the key usage clientAuth";
      break;
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      why = absl::StrCat("was issued by ", Quoted(bad.issuer),
                         ", which is not in the aggregator's --tls_ca");
      break;
    default:
      why = absl::StrCat("is refused: ", X509_verify_cert_error_string(error));
  }
  return absl::UnauthenticatedError(
      absl::StrCat("the certificate ", Quoted(bad.subject), " ", why));
}

}  // namespace

absl::StatusOr<Trust> Trust::Parse(absl::string_view pem) {
  ASSIGN_OR_RETURN(const auto authorities, openssl::ReadCerts(pem));
  Trust trust;
  trust.store_ = openssl::StoreOf(authorities);
  return trust;
}

absl::StatusOr<VerifiedClient> Trust::VerifyClient(absl::string_view chain,
                                                   absl::Time now) const {
  const auto certs = openssl::ReadCerts(chain);
  if (!certs.ok()) {
    return absl::UnauthenticatedError("the certificate cannot be read");
  }
  VerifiedClient client{.leaf = openssl::Describe(*certs->front())};
  const openssl::CertStack issuers = openssl::IssuersOf(*certs);
  const openssl::Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(
      X509_STORE_CTX_new());
  if (X509_STORE_CTX_init(context.get(), store_.get(), certs->front().get(),
                          issuers.get()) != 1 ||
      X509_STORE_CTX_set_default(context.get(), "ssl_client") != 1) {
    return absl::UnauthenticatedError("cannot verify a certificate: " +
                                      openssl::TakeError());
  }
  X509_VERIFY_PARAM* const rules = X509_STORE_CTX_get0_param(context.get());
  X509_VERIFY_PARAM_set_time(rules, absl::ToTimeT(now));
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);
  // 112 bits: no SHA-1, and no RSA under 2,048 bits.
  X509_VERIFY_PARAM_set_auth_level(rules, 2);
  const bool verified = X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  if (!verified) return Refusal(*context, client.leaf, now);

  const STACK_OF(X509)* const path = X509_STORE_CTX_get0_chain(context.get());
  for (int i = 0; i < sk_X509_num(path); ++i) {
    const Certificate link = openssl::Describe(*sk_X509_value(path, i));
    client.authority = link.subject;
    client.serials.push_back(link.serial);
    client.expiry = std::min(client.expiry, link.not_after);
  }
  return client;
}

}  // namespace rdmascope
