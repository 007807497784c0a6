// What the gRPC services share.

#ifndef RDMASCOPE_AGGREGATOR_RPC_CALLS_H_
#define RDMASCOPE_AGGREGATOR_RPC_CALLS_H_

#include <string>

#include "absl/status/status.h"
#include "aggregator/access/caller.h"
#include "grpcpp/server_context.h"

namespace rdmascope {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

Proof ProofOf(const grpc::ServerContextBase& call);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_RPC_CALLS_H_
