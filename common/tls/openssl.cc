#include "common/tls/openssl.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace rdmascope::openssl {
namespace {

Bio Reading(absl::string_view text) {
  return Bio(BIO_new_mem_buf(text.empty() ? "" : text.data(),
                             static_cast<int>(text.size())));
}

// What `write` puts into a BIO.
std::string Written(const auto& write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  write(bio.get());
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return size > 0 ? std::string(data, size) : "";
}

// Without this, OpenSSL asks the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*arg*/) {
  return -1;
}

absl::string_view BytesOf(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<size_t>(ASN1_STRING_length(text))};
}

std::string TextOf(const X509_NAME* name) {
  return Written([&](BIO* bio) {
    X509_NAME_print_ex(bio, name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  });
}

absl::Time TimeOf(const ASN1_TIME* time) {
  tm parts = {};
  if (ASN1_TIME_to_tm(time, &parts) != 1) return absl::UnixEpoch();
  return absl::FromTM(parts, absl::UTCTimeZone());
}

// Empty unless there is exactly one.
std::string CommonNameOf(const X509_NAME* name) {
  const int index = X509_NAME_get_index_by_NID(name, NID_commonName, -1);
  if (index < 0 ||
      X509_NAME_get_index_by_NID(name, NID_commonName, index) >= 0) {
    return "";
  }
  return Written([&](BIO* bio) {
    ASN1_STRING_print_ex(
        bio, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index)),
        ASN1_STRFLGS_UTF8_CONVERT);
  });
}

void AddAlternativeNames(const X509& cert, Certificate& facts) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(&cert, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME& name = *sk_GENERAL_NAME_value(names.get(), i);
    if (name.type == GEN_URI) facts.uris.emplace_back(BytesOf(name.d.ia5));
    if (name.type == GEN_DNS) facts.dns_names.emplace_back(BytesOf(name.d.ia5));
    if (name.type == GEN_EMAIL) facts.emails.emplace_back(BytesOf(name.d.ia5));
  }
}

}  // namespace

std::string TakeError() {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason == nullptr ? "no reason given" : reason;
}

absl::StatusOr<std::vector<Cert>> ReadCerts(absl::string_view pem) {
  ERR_clear_error();
  const Bio bio = Reading(pem);
  std::vector<Cert> certs;
  while (X509* cert =
             PEM_read_bio_X509(bio.get(), nullptr, NoPassword, nullptr)) {
    certs.emplace_back(cert);
  }
  const bool at_end =
      ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  // OpenSSL takes half of a "-----BEGIN" line for a comment.
  const absl::string_view text = absl::StripTrailingAsciiWhitespace(pem);
  const absl::string_view last_line = text.substr(text.rfind('\n') + 1);
  if (!at_end || (absl::StartsWith(last_line, "-") &&
                  !absl::StartsWith(last_line, "-----END"))) {
    return absl::InvalidArgumentError(absl::StrCat(
        "certificate ", certs.size() + 1, " is cut short or damaged"));
  }
  if (!certs.empty()) return certs;
  return absl::InvalidArgumentError(
      absl::StrContains(pem, "PRIVATE KEY-----")
          ? "it holds a private key, and no certificate"
          : "it holds no certificate in PEM form");
}

absl::StatusOr<Key> ReadKey(absl::string_view pem) {
  Key key(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, NoPassword,
                                  nullptr));
  ERR_clear_error();
  if (key != nullptr) return key;
  if (absl::StrContains(pem, "ENCRYPTED")) {
    return absl::InvalidArgumentError(
        "the key has a passphrase: remove it with openssl pkey");
  }
  return absl::InvalidArgumentError(
      absl::StrContains(pem, "PRIVATE KEY-----")
          ? "the key is cut short or damaged"
          : "it holds no private key in PEM form");
}

std::string ToPem(const X509& cert) {
  return Written([&](BIO* bio) { PEM_write_bio_X509(bio, &cert); });
}

std::string ToPem(const EVP_PKEY& key) {
  return Written([&](BIO* bio) {
    PEM_write_bio_PrivateKey(bio, &key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

Certificate Describe(X509& cert) {
  Certificate facts{
      .subject = TextOf(X509_get_subject_name(&cert)),
      .common_name = CommonNameOf(X509_get_subject_name(&cert)),
      .issuer = TextOf(X509_get_issuer_name(&cert)),
      .serial = absl::AsciiStrToUpper(
          absl::BytesToHexString(BytesOf(X509_get0_serialNumber(&cert)))),
      .key_id = absl::BytesToHexString(Sha256(Written([&](BIO* bio) {
        i2d_X509_PUBKEY_bio(bio, X509_get_X509_PUBKEY(&cert));
      }))),
      .not_before = TimeOf(X509_get0_notBefore(&cert)),
      .not_after = TimeOf(X509_get0_notAfter(&cert)),
      .is_ca = (X509_get_extension_flags(&cert) & EXFLAG_CA) != 0,
      .for_servers = (X509_get_extended_key_usage(&cert) & XKU_SSL_SERVER) != 0,
      .for_clients =
          (X509_get_extended_key_usage(&cert) & XKU_SSL_CLIENT) != 0};
  AddAlternativeNames(cert, facts);
  ERR_clear_error();
  return facts;
}

CertStack IssuersOf(const std::vector<Cert>& chain) {
  CertStack stack(sk_X509_new_null());
  for (size_t i = 1; i < chain.size(); ++i) {
    sk_X509_push(stack.get(), chain[i].get());
  }
  return stack;
}

Store StoreOf(const std::vector<Cert>& authorities) {
  Store store(X509_STORE_new());
  for (const Cert& cert : authorities) {
    X509_STORE_add_cert(store.get(), cert.get());
  }
  return store;
}

}  // namespace rdmascope::openssl
