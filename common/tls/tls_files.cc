#include "common/tls/tls_files.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/openssl.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

constexpr absl::Duration kReadInterval = absl::Seconds(1);
constexpr absl::Duration kLongestNotice = absl::Hours(30 * 24);
// gRPC allows a call 8 KiB of metadata.
constexpr size_t kMaxTokenBytes = 4096;

absl::Status BadFile(absl::string_view flag, const std::string& path,
                     absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat(flag, ": ", path, ": ", why));
}

absl::StatusOr<Certificate> CheckPair(const TlsOptions& options,
                                      TlsFiles::Side side, const KeyPair& own) {
  const auto bad_cert = [&](absl::string_view why) {
    return BadFile("--tls_cert", options.cert, why);
  };
  const auto chain = openssl::ReadCerts(own.chain);
  if (!chain.ok()) return bad_cert(chain.status().message());
  const auto key = openssl::ReadKey(own.key);
  if (!key.ok()) {
    return BadFile("--tls_key", options.key, key.status().message());
  }
  const bool match = X509_check_private_key(chain->front().get(), key->get());
  Certificate leaf = openssl::Describe(*chain->front());
  if (!match) {
    return BadFile("--tls_key", options.key,
                   "it is not the key of the first certificate in --tls_cert");
  }
  if (side == TlsFiles::kServer && !leaf.for_servers) {
    return bad_cert("it is not for servers: it lacks the key usage serverAuth");
  }
  if (side == TlsFiles::kClient && !leaf.for_clients) {
    return bad_cert("it is not for clients: it lacks the key usage clientAuth");
  }
  // This machine's policy may refuse it, as for a short key.
  const openssl::Context trial(SSL_CTX_new(TLS_method()));
  if (SSL_CTX_use_cert_and_key(trial.get(), chain->front().get(), key->get(),
                               openssl::IssuersOf(*chain).get(), 1) != 1) {
    return bad_cert("OpenSSL refuses it: " + openssl::TakeError());
  }
  return leaf;
}

// Issuers renew with a third or more of the lifetime left, so a certificate in
// its last fifth has been missed. Empty until then.
std::string EndWarning(absl::string_view flag,
                       const std::optional<Certificate>& certificate,
                       absl::Time now) {
  if (!certificate) return "";
  const absl::Duration notice = std::min(
      kLongestNotice, (certificate->not_after - certificate->not_before) / 5);
  std::string trouble = certificate->TimeTrouble(now);
  if (trouble.empty()) {
    if (now < certificate->not_after - notice) return "";
    trouble = "expires at " + WholeSeconds(certificate->not_after);
  }
  return absl::StrCat(flag, ": the certificate ", Quoted(certificate->subject),
                      " ", trouble);
}

}  // namespace

TlsFiles::TlsFiles(TlsOptions options, Side side)
    : options_(std::move(options)), side_(side) {}

absl::StatusOr<std::shared_ptr<TlsFiles>> TlsFiles::Open(
    const TlsOptions& options, Side side) {
  if (!options.enabled()) return nullptr;
  if (options.cert.empty() != options.key.empty()) {
    return absl::InvalidArgumentError("--tls_cert and --tls_key go together");
  }
  if (side == kClient && options.ca.empty()) {
    return absl::InvalidArgumentError(
        "--tls_cert needs --tls_ca, to tell the aggregator from an impostor");
  }
  if (side == kServer && options.cert.empty()) {
    return absl::InvalidArgumentError(
        "--tls_ca needs --tls_cert and --tls_key, the aggregator's own");
  }
  std::shared_ptr<TlsFiles> files(new TlsFiles(options, side));
  TlsMaterial material;
  RETURN_IF_ERROR(files->ReadCa(material));
  RETURN_IF_ERROR(files->ReadPair(material, absl::InfinitePast()));
  files->current_ = std::make_shared<TlsMaterial>(std::move(material));
  return files;
}

absl::Status TlsFiles::ReadCa(TlsMaterial& material) {
  if (options_.ca.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::string pem, ReadPemFile("--tls_ca", options_.ca));
  if (!pem.empty() && pem == material.ca) return absl::OkStatus();
  const auto certs = openssl::ReadCerts(pem);
  if (!certs.ok()) {
    return BadFile("--tls_ca", options_.ca, certs.status().message());
  }
  std::vector<Certificate> authorities;
  for (const openssl::Cert& cert : *certs) {
    authorities.push_back(openssl::Describe(*cert));
  }
  std::erase_if(authorities, [](const Certificate& one) {
    return !one.is_ca && one.subject != one.issuer;
  });
  if (authorities.empty()) {
    return BadFile("--tls_ca", options_.ca,
                   "it holds no certificate of a certificate authority");
  }
  last_authority_ = std::ranges::max(authorities, {}, &Certificate::not_after);
  material.ca = std::move(pem);
  return absl::OkStatus();
}

absl::Status TlsFiles::ReadPair(TlsMaterial& material, absl::Time now) const {
  if (options_.cert.empty()) return absl::OkStatus();
  KeyPair own;
  ASSIGN_OR_RETURN(own.chain, ReadPemFile("--tls_cert", options_.cert));
  ASSIGN_OR_RETURN(own.key, ReadPemFile("--tls_key", options_.key));
  if (material.leaf && own.chain == material.own.chain &&
      own.key == material.own.key) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(Certificate leaf, CheckPair(options_, side_, own));
  if (const std::string trouble = leaf.TimeTrouble(now);
      !trouble.empty() && material.leaf &&
      material.leaf->TimeTrouble(now).empty()) {
    return BadFile("--tls_cert", options_.cert, "it " + trouble);
  }
  material.own = std::move(own);
  material.leaf = std::move(leaf);
  return absl::OkStatus();
}

std::shared_ptr<const TlsMaterial> TlsFiles::Current(absl::Time now) {
  const std::lock_guard lock(mutex_);
  if (now >= read_time_ && now < read_time_ + kReadInterval) return current_;
  read_time_ = now;

  TlsMaterial material = *current_;
  std::vector<std::string> warnings;
  for (const absl::Status& read : {ReadCa(material), ReadPair(material, now)}) {
    if (read.ok()) continue;
    warnings.push_back(
        absl::StrCat(read.message(), "; what was read before stays in use"));
  }
  warnings.push_back(EndWarning("--tls_cert", material.leaf, now));
  warnings.push_back(EndWarning("--tls_ca", last_authority_, now));
  std::erase(warnings, "");
  for (const std::string& warning : warnings) {
    if (std::ranges::count(warnings_, warning) == 0)
      spdlog::warn("{}", warning);
  }
  warnings_ = std::move(warnings);

  const bool new_ca = material.ca != current_->ca;
  const bool new_pair = material.own.chain != current_->own.chain;
  if (new_ca) spdlog::info("--tls_ca: using the new bundle");
  if (new_pair && material.leaf) {
    spdlog::info("--tls_cert: using the new certificate {}, valid until {}",
                 material.leaf->serial, WholeSeconds(material.leaf->not_after));
  }
  if (new_ca || new_pair) {
    current_ = std::make_shared<TlsMaterial>(std::move(material));
  }
  return current_;
}

std::vector<std::string> TlsFiles::Warnings(absl::Time now) {
  Current(now);
  const std::lock_guard lock(mutex_);
  return warnings_;
}

absl::StatusOr<std::string> ReadPemFile(absl::string_view flag,
                                        const std::string& path) {
  if (absl::StrContains(path, "-----BEGIN")) {
    return absl::InvalidArgumentError(
        absl::StrCat(flag, " takes the path of a file, not its content"));
  }
  absl::StatusOr<std::string> content = ReadSmallFile(path);
  if (content.ok()) return content;
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": ", content.status().message()));
}

absl::StatusOr<std::string> ReadTokenFile(const std::string& path) {
  const absl::StatusOr<std::string> content = ReadSmallFile(path);
  if (!content.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot read the file",
                     absl::StripPrefix(content.status().message(), path)));
  }
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(*content, "\xEF\xBB\xBF"));
  if (token.empty()) return absl::InvalidArgumentError("the file is empty");
  if (token.size() > kMaxTokenBytes ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the file must hold only the token: one word of ASCII, of at most ",
        kMaxTokenBytes, " characters"));
  }
  return std::string(token);
}

}  // namespace rdmascope
