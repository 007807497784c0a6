#include "aggregator/rpc/calls.h"

#include "grpc/grpc_security_constants.h"

namespace rdmascope {

Proof ProofOf(const grpc::ServerContextBase& call) {
  Proof proof;
  if (const auto peer = call.auth_context()) {
    for (const grpc::string_ref& pem :
         peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME)) {
      proof.certificate.assign(pem.data(), pem.size());
    }
  }
  const auto header = call.client_metadata().find("authorization");
  if (header != call.client_metadata().end()) {
    proof.authorization.assign(header->second.data(), header->second.size());
  }
  return proof;
}

}  // namespace rdmascope
