// Owners of OpenSSL's handles, and PEM. For .cc files only.

#ifndef RDMASCOPE_COMMON_TLS_OPENSSL_H_
#define RDMASCOPE_COMMON_TLS_OPENSSL_H_

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/tls/certificate.h"

namespace rdmascope::openssl {

template <auto kFree>
struct Free {
  void operator()(auto* handle) const { kFree(handle); }
};
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Free<kFree>>;

// Frees the stack, and not what is in it.
inline void FreeStack(STACK_OF(X509) * stack) { sk_X509_free(stack); }

using Bio = Owned<BIO, BIO_free_all>;
using Cert = Owned<X509, X509_free>;
using CertStack = Owned<STACK_OF(X509), FreeStack>;
using Context = Owned<SSL_CTX, SSL_CTX_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Store = Owned<X509_STORE, X509_STORE_free>;

// The reason of this thread's first error. Empties its queue of them, which
// would otherwise be blamed on the thread's next connection.
std::string TakeError();

// At least one. Errors are InvalidArgument, and quote nothing of `pem`.
absl::StatusOr<std::vector<Cert>> ReadCerts(absl::string_view pem);
absl::StatusOr<Key> ReadKey(absl::string_view pem);

std::string ToPem(const X509& cert);
std::string ToPem(const EVP_PKEY& key);

Certificate Describe(X509& cert);

// All but the first. `chain` must outlive the result.
CertStack IssuersOf(const std::vector<Cert>& chain);

Store StoreOf(const std::vector<Cert>& authorities);

}  // namespace rdmascope::openssl

#endif  // RDMASCOPE_COMMON_TLS_OPENSSL_H_
