#include "tests/support/test_ca.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace rdmascope {
namespace {

absl::Time AnHourAgo() { return absl::Now() - absl::Hours(1); }

KeyPair NewAuthority(const std::string& name) {
  return SelfSigned({.use = CertificateSpec::kAuthority,
                     .common_name = name,
                     .not_before = AnHourAgo(),
                     .not_after = absl::Now() + absl::Hours(24 * 365)},
                    NewPrivateKey().value())
      .value();
}

}  // namespace

std::vector<std::string> TestIdentity::Flags() const {
  return {"--tls_ca=" + files.ca, "--tls_cert=" + files.cert,
          "--tls_key=" + files.key};
}

TestCa::TestCa(const std::string& name)
    : pem_(NewAuthority(name)), issuer_(Issuer::Load(pem_).value()) {
  dir_.Write("ca.crt", pem_.chain);
  dir_.Write("ca.key", pem_.key);
}

TestIdentity TestCa::Server(absl::Duration left) {
  return Issue({.use = CertificateSpec::kServer,
                .common_name = "aggregator",
                .names = {"DNS:localhost", "IP:127.0.0.1", "IP:::1"},
                .not_before = AnHourAgo(),
                .not_after = absl::Now() + left});
}

TestIdentity TestCa::Client(const std::string& role, const std::string& name,
                            absl::Duration left) {
  return Issue(
      CertificateSpec::ForRole(role, name, AnHourAgo(), absl::Now() + left));
}

TestIdentity TestCa::Issue(const CertificateSpec& spec) {
  const KeyPair pair = issuer_.Issue(spec).value();
  return {{ca_file(), Write(".crt", pair.chain), Write(".key", pair.key)},
          pair};
}

TestToken TestCa::Token(const std::string& role, const std::string& name,
                        const std::string& more) {
  const std::string secret =
      absl::BytesToHexString(Sha256(NewPrivateKey().value()));
  return {secret, Write(".token", secret + "\n"),
          absl::StrCat("{role: ", role, ", name: '", name,
                       "', sha256: ", absl::BytesToHexString(Sha256(secret)),
                       more.empty() ? "" : ", ", more, "}")};
}

std::string TestCa::Write(const std::string& suffix,
                          const std::string& content) {
  return dir_.Write(absl::StrCat(++files_, suffix), content);
}

}  // namespace rdmascope
