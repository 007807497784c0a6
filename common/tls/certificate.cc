#include "common/tls/certificate.h"

#include <openssl/sha.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "common/tls/openssl.h"

namespace rdmascope {

absl::StatusOr<Certificate> Certificate::Parse(absl::string_view pem) {
  ASSIGN_OR_RETURN(const auto certs, openssl::ReadCerts(pem));
  return openssl::Describe(*certs.front());
}

std::string Certificate::TimeTrouble(absl::Time now) const {
  if (now >= not_after) return "expired at " + WholeSeconds(not_after);
  if (now < not_before) return "is not valid until " + WholeSeconds(not_before);
  return "";
}

std::string Sha256(absl::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

std::string WholeSeconds(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

std::string RoleUri(absl::string_view role, absl::string_view name) {
  std::string uri = absl::StrCat("rdmascope://", role, "/");
  for (const char c : name) {
    if (absl::ascii_isalnum(c) || absl::StrContains("-._~", c)) {
      uri += c;
    } else {
      absl::StrAppendFormat(&uri, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return uri;
}

std::string PercentDecoded(absl::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() &&
        absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      decoded += absl::HexStringToBytes(text.substr(i + 1, 2));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace rdmascope
