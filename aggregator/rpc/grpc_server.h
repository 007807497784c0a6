#ifndef RDMASCOPE_AGGREGATOR_RPC_GRPC_SERVER_H_
#define RDMASCOPE_AGGREGATOR_RPC_GRPC_SERVER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace rdmascope {

class Access;
class FleetApi;
class Store;

// The aggregator's gRPC edge: IngestService, FleetService, EnrolmentService,
// and health and reflection, which are open to all. Destroying it ends all
// calls.
class GrpcServer {
 public:
  // `address` is HOST:PORT, where port 0 picks a free one. `store`, `api`
  // and `access` must outlive the server.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(
      const std::string& address, Store& store, const FleetApi& api,
      Access& access, const std::function<absl::Time()>& clock);

  virtual ~GrpcServer() = default;

  // With the port that was picked.
  virtual const std::string& address() const = 0;

  // While it is false, the health service says NOT_SERVING, but for
  // FleetService: history can still be read.
  virtual void SetStoring(bool storing) = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_RPC_GRPC_SERVER_H_
