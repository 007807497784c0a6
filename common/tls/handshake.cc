#include "common/tls/handshake.h"

#include <openssl/err.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/tls/loopback.h"
#include "common/tls/openssl.h"

namespace rdmascope {
namespace {

constexpr int kTimeoutSeconds = 2;

struct Verdict {
  std::string host;
  absl::Time now;
  std::string why;
};

std::string Why(int error, const Certificate& bad, const Verdict& verdict) {
  switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return absl::StrCat(Quoted(bad.subject), " ",
                          bad.TimeTrouble(verdict.now),
                          ", by this host's clock");
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return absl::StrCat(
          "is not for ", Quoted(verdict.host),
          bad.dns_names.empty()
              ? ""
              : ", but for " + Quoted(absl::StrJoin(bad.dns_names, ", ")));
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      return absl::StrCat("comes from the authority ", Quoted(bad.issuer),
                          ", which is not in --tls_ca");
    default:
      return absl::StrCat("is refused: ", X509_verify_cert_error_string(error));
  }
}

int Judge(X509_STORE_CTX* context, void* argument) {
  if (X509_verify_cert(context) == 1) return 1;
  auto& verdict = *static_cast<Verdict*>(argument);
  if (X509* const culprit = X509_STORE_CTX_get_current_cert(context)) {
    const Certificate bad = openssl::Describe(*culprit);
    verdict.why =
        absl::StrCat("the aggregator's certificate ",
                     Why(X509_STORE_CTX_get_error(context), bad, verdict));
  }
  return 0;
}

}  // namespace

std::string WhyHandshakeFails(const std::string& address, const std::string& ca,
                              absl::Time now) {
  const auto authorities = openssl::ReadCerts(ca);
  const openssl::Context context(SSL_CTX_new(TLS_client_method()));
  if (!authorities.ok() || context == nullptr) return "";
  Verdict verdict{std::string(HostOf(address)), now};
  SSL_CTX_set_cert_store(context.get(),
                         openssl::StoreOf(*authorities).release());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context.get(), Judge, &verdict);
  X509_VERIFY_PARAM_set_time(SSL_CTX_get0_param(context.get()),
                             absl::ToTimeT(now));

  const openssl::Bio connection(BIO_new_ssl_connect(context.get()));
  SSL* ssl = nullptr;
  BIO_get_ssl(connection.get(), &ssl);
  if (ssl == nullptr) return openssl::TakeError();
  BIO_set_conn_hostname(connection.get(), address.c_str());
  SSL_set1_host(ssl, verdict.host.c_str());
  SSL_set_tlsext_host_name(ssl, verdict.host.c_str());
  const int result = BIO_do_connect_retry(connection.get(), kTimeoutSeconds, 0);
  const unsigned long error = ERR_peek_error();
  std::string reason = openssl::TakeError();
  if (!verdict.why.empty()) return verdict.why;
  if (result == 1 || ERR_GET_LIB(error) != ERR_LIB_SSL) return "";
  if (ERR_GET_REASON(error) == SSL_R_WRONG_VERSION_NUMBER) {
    return "what listens there does not speak TLS: the aggregator needs "
           "--tls_cert";
  }
  return reason;
}

}  // namespace rdmascope
