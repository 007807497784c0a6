#ifndef RDMASCOPE_AGGREGATOR_RPC_REFLECTION_LIMIT_H_
#define RDMASCOPE_AGGREGATOR_RPC_REFLECTION_LIMIT_H_

namespace grpc {
class ServerBuilder;
}

namespace rdmascope {

// Reflection needs no role, and each of its streams holds a thread. So a new
// one past the limit ends the oldest.
void LimitReflection(grpc::ServerBuilder& builder);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_RPC_REFLECTION_LIMIT_H_
