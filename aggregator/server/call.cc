#include "aggregator/server/call.h"

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "rdmascope/v1/fleet.pb.h"

namespace rdmascope {
namespace {

// The most that a caller's role reaches.
v1::LeastRole ReachOf(const Caller& caller) {
  switch (caller.role) {
    case Role::kAgent:
      break;
    case Role::kTenant:
      // What is nobody's has an empty tenant.
      if (caller.name.empty()) break;
      return v1::LEAST_ROLE_TENANT;
    case Role::kReader:
      return v1::LEAST_ROLE_READER;
    case Role::kAdmin:
    case Role::kAnyone:
      return v1::LEAST_ROLE_ADMIN;
  }
  return v1::LEAST_ROLE_UNSPECIFIED;
}

}  // namespace

absl::string_view QueryRoleName(Role role) {
  return role == Role::kAgent    ? "agent"
         : role == Role::kTenant ? "tenant"
         : role == Role::kReader ? "reader"
                                 : "admin";
}

bool HasSideEffects(const google::protobuf::MethodDescriptor& method) {
  return method.options().idempotency_level() !=
         google::protobuf::MethodOptions::NO_SIDE_EFFECTS;
}

absl::StatusOr<Caller> Authorise(
    const Call& call, const google::protobuf::MethodDescriptor& method) {
  ASSIGN_OR_RETURN(Caller caller, call.identify());
  v1::LeastRole least = method.options().GetExtension(v1::least_role);
  if (least == v1::LEAST_ROLE_UNSPECIFIED) {
    return absl::PermissionDeniedError(
        absl::StrCat(method.name(), " names no role, so it is closed to all"));
  }
  if (HasSideEffects(method)) least = v1::LEAST_ROLE_ADMIN;
  if (ReachOf(caller) >= least) return caller;
  return absl::PermissionDeniedError(
      absl::StrCat(method.name(), " needs the role ",
                   least == v1::LEAST_ROLE_ADMIN    ? "admin"
                   : least == v1::LEAST_ROLE_READER ? "reader or admin"
                                                    : "tenant, reader or admin",
                   ", and the caller's is ", QueryRoleName(caller.role)));
}

}  // namespace rdmascope
