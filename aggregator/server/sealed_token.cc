#include "aggregator/server/sealed_token.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/tls/certificate.h"
#include "common/tls/openssl.h"

namespace rdmascope {
namespace {

// A token is a nonce, the content under AES-256-GCM, and its tag.
constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;

// Seals or unseals the middle of `bytes` in place.
bool Crypt(absl::string_view secret, bool seal, std::string& bytes) {
  const std::string key = Sha256(absl::StrCat("token\n", secret));
  auto* const nonce = reinterpret_cast<unsigned char*>(bytes.data());
  unsigned char* const content = nonce + kNonceBytes;
  const int size = static_cast<int>(bytes.size()) - kNonceBytes - kTagBytes;
  const openssl::Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> cipher(
      EVP_CIPHER_CTX_new());
  const auto tag = [&](int command) {
    return EVP_CIPHER_CTX_ctrl(cipher.get(), command, kTagBytes,
                               content + size) == 1;
  };
  int written = 0;
  return cipher != nullptr && (!seal || RAND_bytes(nonce, kNonceBytes) == 1) &&
         EVP_CipherInit(cipher.get(), EVP_aes_256_gcm(),
                        reinterpret_cast<const unsigned char*>(key.data()),
                        nonce, seal) == 1 &&
         EVP_CipherUpdate(cipher.get(), content, &written, content, size) ==
             1 &&
         (seal || tag(EVP_CTRL_GCM_SET_TAG)) &&
         EVP_CipherFinal_ex(cipher.get(), content + size, &written) == 1 &&
         (!seal || tag(EVP_CTRL_GCM_GET_TAG));
}

}  // namespace

absl::StatusOr<std::string> Seal(absl::string_view secret,
                                 absl::string_view content) {
  std::string bytes = absl::StrCat(std::string(kNonceBytes, '\0'), content,
                                   std::string(kTagBytes, '\0'));
  if (Crypt(secret, /*seal=*/true, bytes)) {
    return absl::WebSafeBase64Escape(bytes);
  }
  return absl::InternalError("cannot make a token: " + openssl::TakeError());
}

std::optional<std::string> Unseal(absl::string_view secret,
                                  absl::string_view token) {
  std::string bytes;
  if (!absl::WebSafeBase64Unescape(token, &bytes) ||
      bytes.size() < kNonceBytes + kTagBytes ||
      !Crypt(secret, /*seal=*/false, bytes)) {
    return std::nullopt;
  }
  return bytes.substr(kNonceBytes, bytes.size() - kNonceBytes - kTagBytes);
}

}  // namespace rdmascope
