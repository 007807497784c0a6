// Certificates and tokens for tests.

#ifndef RDMASCOPE_TESTS_SUPPORT_TEST_CA_H_
#define RDMASCOPE_TESTS_SUPPORT_TEST_CA_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/tls/issuer.h"
#include "common/tls/tls_files.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {

// A certificate, and the files that hold it.
struct TestIdentity {
  // --tls_ca, --tls_cert and --tls_key.
  std::vector<std::string> Flags() const;

  TlsOptions files;
  KeyPair pem;
};

struct TestToken {
  std::string secret;
  std::string file;
  // For the config: "access: {tokens: [ENTRY, ENTRY]}".
  std::string entry;
};

// A certificate authority, whose files last as long as it does. Roles are as
// the config writes them: "agent", "admin", "reader" or "tenant".
class TestCa {
 public:
  explicit TestCa(const std::string& name = "Test CA");

  const KeyPair& pem() const { return pem_; }
  std::string ca_file() const { return dir_.Path("ca.crt"); }
  std::string key_file() const { return dir_.Path("ca.key"); }

  // For localhost, 127.0.0.1 and ::1.
  TestIdentity Server(absl::Duration left = absl::Hours(24));
  // `name` is an agent's host id, or the tenant.
  TestIdentity Client(const std::string& role, const std::string& name,
                      absl::Duration left = absl::Hours(24));
  TestIdentity Issue(const CertificateSpec& spec);

  // `more` is further keys of its entry, such as "expires: 2030-01-01".
  TestToken Token(const std::string& role, const std::string& name,
                  const std::string& more = "");

 private:
  std::string Write(const std::string& suffix, const std::string& content);

  TempDir dir_;
  KeyPair pem_;
  Issuer issuer_;
  int files_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_TEST_CA_H_
