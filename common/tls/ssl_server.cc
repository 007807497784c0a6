#include "common/tls/ssl_server.h"

#include "absl/time/clock.h"
#include "common/tls/openssl.h"

namespace rdmascope {
namespace {

int UseCurrentFiles(SSL* ssl, void* files) {
  const auto material = static_cast<TlsFiles*>(files)->Current(absl::Now());
  const auto chain = openssl::ReadCerts(material->own.chain);
  const auto key = openssl::ReadKey(material->own.key);
  if (!chain.ok() || !key.ok()) return 0;
  // A browser offers only the certificates of the authorities that are named.
  if (const auto authorities = openssl::ReadCerts(material->ca);
      authorities.ok()) {
    for (const openssl::Cert& authority : *authorities) {
      SSL_add_client_CA(ssl, authority.get());
    }
    SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
  }
  return SSL_use_cert_and_key(ssl, chain->front().get(), key->get(),
                              openssl::IssuersOf(*chain).get(), 1);
}

int TakeAnyChain(X509_STORE_CTX* /*context*/, void* /*argument*/) { return 1; }

}  // namespace

void ServeTls(SSL_CTX& context, TlsFiles& files) {
  SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION);
  // A resumed session would have forgotten the client's issuers.
  SSL_CTX_set_options(&context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(&context, 0);
  SSL_CTX_set_session_cache_mode(&context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_cert_verify_callback(&context, TakeAnyChain, nullptr);
  SSL_CTX_set_cert_cb(&context, UseCurrentFiles, &files);
}

std::string ClientChain(const SSL* connection) {
  const X509* const own =
      connection == nullptr ? nullptr : SSL_get0_peer_certificate(connection);
  if (own == nullptr) return "";
  std::string chain = openssl::ToPem(*own);
  const STACK_OF(X509)* const issuers = SSL_get_peer_cert_chain(connection);
  for (int i = 0; i < sk_X509_num(issuers); ++i) {
    chain += openssl::ToPem(*sk_X509_value(issuers, i));
  }
  return chain;
}

}  // namespace rdmascope
