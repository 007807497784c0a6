#include "aggregator/rpc/calls.h"

#include "grpc/grpc_security_constants.h"

namespace rdmascope {

Proof ProofOf(const grpc::ServerContextBase& call) {
  Proof proof;
  if (const auto peer = call.auth_context()) {
    // On a server, the "chain" leaves out the peer's own certificate.
    for (const char* part : {GRPC_X509_PEM_CERT_PROPERTY_NAME,
                             GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME}) {
      for (const grpc::string_ref& pem : peer->FindPropertyValues(part)) {
        proof.certificate.append(pem.data(), pem.size());
      }
    }
  }
  const auto header = call.client_metadata().find("authorization");
  if (header != call.client_metadata().end()) {
    proof.authorization.assign(header->second.data(), header->second.size());
  }
  return proof;
}

}  // namespace rdmascope
