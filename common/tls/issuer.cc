#include "common/tls/issuer.h"

#include <openssl/ec.h>
#include <openssl/err.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/status_macros.h"
#include "common/tls/openssl.h"

namespace rdmascope {
namespace {

absl::StatusOr<openssl::Key> NewKey() {
  openssl::Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  if (key != nullptr) return key;
  return absl::InternalError("cannot make a key: " + openssl::TakeError());
}

std::vector<std::pair<int, std::string>> ExtensionsOf(
    const CertificateSpec& spec) {
  const bool authority = spec.use == CertificateSpec::kAuthority;
  std::vector<std::pair<int, std::string>> extensions = {
      {NID_basic_constraints,
       authority ? "critical,CA:TRUE" : "critical,CA:FALSE"},
      {NID_key_usage,
       authority ? "critical,keyCertSign" : "critical,digitalSignature"},
      {NID_subject_key_identifier, "hash"},
      {NID_authority_key_identifier, "keyid"}};
  if (!authority) {
    constexpr const char* kUsages[] = {"clientAuth", "serverAuth",
                                       "clientAuth,serverAuth"};
    extensions.emplace_back(NID_ext_key_usage, kUsages[spec.use]);
  }
  if (!spec.names.empty()) {
    extensions.emplace_back(NID_subject_alt_name,
                            absl::StrJoin(spec.names, ","));
  }
  return extensions;
}

bool AddExtensions(const CertificateSpec& spec, X509* issuer, X509* cert) {
  X509V3_CTX context = {};
  X509V3_set_ctx(&context, issuer, cert, nullptr, nullptr, 0);
  return std::ranges::all_of(ExtensionsOf(spec), [&](const auto& wanted) {
    const openssl::Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, wanted.first,
                            wanted.second.c_str()));
    return extension != nullptr && X509_add_ext(cert, extension.get(), -1);
  });
}

// `issuer` is null for a certificate that signs itself.
absl::StatusOr<std::string> Sign(const CertificateSpec& spec, EVP_PKEY* holder,
                                 X509* issuer, EVP_PKEY* signer) {
  const openssl::Cert owned(X509_new());
  X509* const cert = owned.get();
  if (issuer == nullptr) issuer = cert;
  const openssl::Owned<BIGNUM, BN_free> serial(BN_new());
  // Edwards curves bring their own digest.
  const bool edwards =
      EVP_PKEY_is_a(signer, "ED25519") || EVP_PKEY_is_a(signer, "ED448");
  const bool made =
      X509_set_version(cert, X509_VERSION_3) &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(cert)) &&
      ASN1_TIME_set(X509_getm_notBefore(cert),
                    absl::ToTimeT(spec.not_before)) &&
      ASN1_TIME_set(X509_getm_notAfter(cert), absl::ToTimeT(spec.not_after)) &&
      X509_NAME_add_entry_by_NID(
          X509_get_subject_name(cert), NID_commonName, MBSTRING_UTF8,
          reinterpret_cast<const unsigned char*>(spec.common_name.c_str()), -1,
          -1, 0) &&
      X509_set_issuer_name(cert, X509_get_subject_name(issuer)) &&
      holder != nullptr && X509_set_pubkey(cert, holder) &&
      AddExtensions(spec, issuer, cert) &&
      X509_sign(cert, signer, edwards ? nullptr : EVP_sha256()) > 0;
  if (made) return openssl::ToPem(*cert);
  return absl::InternalError("cannot make a certificate: " +
                             openssl::TakeError());
}

}  // namespace

CertificateSpec CertificateSpec::ForRole(absl::string_view role,
                                         absl::string_view name,
                                         absl::Time not_before,
                                         absl::Time not_after) {
  // The common name is only for people, and has a limit that the URI lacks.
  const bool fits = !name.empty() && name.size() <= 64 &&
                    std::ranges::all_of(name, absl::ascii_isprint);
  return {.common_name = std::string(fits ? name : role),
          .names = {"URI:" + RoleUri(role, name)},
          .not_before = not_before,
          .not_after = not_after};
}

absl::StatusOr<std::string> NewPrivateKey() {
  ASSIGN_OR_RETURN(const openssl::Key key, NewKey());
  return openssl::ToPem(*key);
}

absl::StatusOr<KeyPair> SelfSigned(const CertificateSpec& spec,
                                   const std::string& key) {
  ASSIGN_OR_RETURN(const openssl::Key own, openssl::ReadKey(key));
  ASSIGN_OR_RETURN(std::string cert, Sign(spec, own.get(), nullptr, own.get()));
  return KeyPair{std::move(cert), key};
}

struct Issuer::Authority {
  openssl::Cert cert;
  openssl::Key key;
};

absl::StatusOr<Issuer> Issuer::Load(const KeyPair& authority) {
  ASSIGN_OR_RETURN(auto certs, openssl::ReadCerts(authority.chain));
  ASSIGN_OR_RETURN(openssl::Key key, openssl::ReadKey(authority.key));
  const auto own = std::ranges::find_if(certs, [&](const openssl::Cert& cert) {
    return X509_check_ca(cert.get()) != 0 &&
           X509_check_private_key(cert.get(), key.get()) == 1;
  });
  ERR_clear_error();
  if (own == certs.end()) {
    return absl::InvalidArgumentError(
        "it is not the key of any of the certificate authorities");
  }
  Issuer issuer;
  issuer.authority_ =
      std::make_shared<Authority>(Authority{std::move(*own), std::move(key)});
  return issuer;
}

absl::StatusOr<KeyPair> Issuer::Issue(const CertificateSpec& spec) const {
  ASSIGN_OR_RETURN(const openssl::Key key, NewKey());
  ASSIGN_OR_RETURN(
      std::string cert,
      Sign(spec, key.get(), authority_->cert.get(), authority_->key.get()));
  return KeyPair{std::move(cert), openssl::ToPem(*key)};
}

absl::StatusOr<std::string> Issuer::Certify(const CertificateSpec& spec,
                                            absl::string_view holder) const {
  ASSIGN_OR_RETURN(const auto certs, openssl::ReadCerts(holder));
  return Sign(spec, X509_get0_pubkey(certs.front().get()),
              authority_->cert.get(), authority_->key.get());
}

}  // namespace rdmascope
