// TLS for a server that uses OpenSSL itself, as an HTTP server does.

#ifndef RDMASCOPE_COMMON_TLS_SSL_SERVER_H_
#define RDMASCOPE_COMMON_TLS_SSL_SERVER_H_

#include <string>

#include "common/tls/tls_files.h"

struct ssl_ctx_st;
struct ssl_st;

namespace rdmascope {

// Makes each handshake of `context`, an SSL_CTX, use the files as they are
// then, and ask for a client's certificate. It takes any whose key the client
// holds: whether to trust it is for the application to decide, which can then
// say why not. `files` must outlive `context`.
void ServeTls(ssl_ctx_st& context, TlsFiles& files);

// What the client of an SSL showed, as PEM: its own certificate, then any
// issuers. Empty if it showed none, or `connection` is null.
std::string ClientChain(const ssl_st* connection);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_SSL_SERVER_H_
