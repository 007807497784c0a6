#ifndef RDMASCOPE_AGGREGATOR_RPC_SERVER_CREDENTIALS_H_
#define RDMASCOPE_AGGREGATOR_RPC_SERVER_CREDENTIALS_H_

#include <memory>

#include "common/tls/tls_files.h"

namespace grpc {
class ServerCredentials;
}

namespace rdmascope {

// For gRPC what ServeTls() is for OpenSSL, or plaintext if `files` is null. It
// must outlive the server, and `files` must outlive it.
std::shared_ptr<grpc::ServerCredentials> NewServerCredentials(TlsFiles* files);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_RPC_SERVER_CREDENTIALS_H_
