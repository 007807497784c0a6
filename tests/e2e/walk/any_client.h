// A client that can call any RPC or route by its name, over TLS.

#ifndef RDMASCOPE_TESTS_E2E_WALK_ANY_CLIENT_H_
#define RDMASCOPE_TESTS_E2E_WALK_ANY_CLIENT_H_

#include <memory>
#include <string>
#include <vector>

#include "tests/support/test_ca.h"

namespace rdmascope {

struct Heard {
  // A gRPC code, or an HTTP status.
  int code = 0;
  // All that came: messages as lines of JSON, errors and headers.
  std::string text;
};

// A watch is read until it has caught up.
class AnyClient {
 public:
  // `identity` may have only a CA, and `token` may be empty.
  AnyClient(const std::string& grpc_address, std::string url,
            const TestIdentity& identity, std::string token = "");
  ~AnyClient();

  // `method` is a full name, such as "rdmascope.v1.FleetService.Rank". Without
  // its descriptor, the request is empty and the answers are raw.
  Heard Grpc(const std::string& method, const std::string& json);

  // `route` is such as "GET /healthz".
  Heard Http(const std::string& route, const std::string& query,
             const std::string& json);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_E2E_WALK_ANY_CLIENT_H_
