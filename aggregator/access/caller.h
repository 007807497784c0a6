#ifndef RDMASCOPE_AGGREGATOR_ACCESS_CALLER_H_
#define RDMASCOPE_AGGREGATOR_ACCESS_CALLER_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace rdmascope {

enum class Role {
  kAgent,   // Reports as one host, and asks nothing.
  kTenant,  // Reads what is one tenant's.
  kReader,  // Reads everything.
  kAdmin,   // Also changes things.
  kAnyone,  // Nobody is checked here: reports as any host, and is an admin.
};

// Who is calling, once that is proved.
struct Caller {
  Role role = Role::kAgent;
  // An agent's host id, a tenant's name, or what to call a reader or an admin.
  std::string name;
  // When its proof runs out, and with that any stream of its.
  absl::Time expiry = absl::InfiniteFuture();
};

// What came with a call. Either may be empty.
struct Proof {
  // PEM: the client's certificate, whose key it holds, then any of its issuers.
  std::string certificate;
  // The value of the "authorization" header.
  std::string authorization;
};

// Thread-safe, and cheap enough to ask again during a stream. An error is an
// Unauthenticated that holds no secret.
using Identify = std::function<absl::StatusOr<Caller>(const Proof&)>;

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ACCESS_CALLER_H_
