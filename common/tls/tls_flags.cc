#include "common/tls/tls_flags.h"

#include <string>

#include "absl/flags/flag.h"

ABSL_FLAG(std::string, tls_ca, "",
          "A PEM file of the certificate authorities that vouch for the other "
          "side. On a client, it switches TLS on.");
ABSL_FLAG(std::string, tls_cert, "",
          "A PEM file of this side's certificate, then any intermediates. On "
          "the aggregator, it switches TLS on. The three files may be replaced "
          "at any time.");
ABSL_FLAG(std::string, tls_key, "", "A PEM file of --tls_cert's private key.");
ABSL_FLAG(bool, insecure, false,
          "Allow plaintext beyond loopback. It weakens no check of TLS.");

namespace rdmascope {

TlsOptions TlsOptionsFromFlags() {
  return {.ca = absl::GetFlag(FLAGS_tls_ca),
          .cert = absl::GetFlag(FLAGS_tls_cert),
          .key = absl::GetFlag(FLAGS_tls_key),
          .insecure = absl::GetFlag(FLAGS_insecure)};
}

}  // namespace rdmascope
