// A call as any transport presents it, and who may make it.

#ifndef RDMASCOPE_AGGREGATOR_SERVER_CALL_H_
#define RDMASCOPE_AGGREGATOR_SERVER_CALL_H_

#include <functional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "aggregator/access/caller.h"

namespace google::protobuf {
class MethodDescriptor;
}

namespace rdmascope {

// Only the thread that serves it asks these.
struct Call {
  // Who it is now. A stream asks again and again.
  std::function<absl::StatusOr<Caller>()> identify;
  // Whether the caller has hung up.
  std::function<bool()> gone;
};

// "agent", "tenant", "reader" or "admin".
absl::string_view QueryRoleName(Role role);

// The caller, if it may call `method` by the options that fleet.proto gives
// that. Else Unauthenticated or PermissionDenied.
absl::StatusOr<Caller> Authorise(
    const Call& call, const google::protobuf::MethodDescriptor& method);

bool HasSideEffects(const google::protobuf::MethodDescriptor& method);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_CALL_H_
