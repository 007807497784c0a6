#ifndef RDMASCOPE_AGGREGATOR_RPC_GRPC_SERVER_H_
#define RDMASCOPE_AGGREGATOR_RPC_GRPC_SERVER_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace rdmascope {

class Access;
class FleetApi;
class Store;

struct GrpcLimits {
  // For all connections. Near it, gRPC shrinks windows and then cancels calls.
  size_t buffer_bytes = size_t{2} << 30;
  int calls_of_a_connection = 512;
  // For a query's caller to take its answer, or a message of a stream.
  absl::Duration answer_time = absl::Seconds(30);
};

// The aggregator's gRPC edge: IngestService, FleetService, EnrolmentService,
// and health and reflection, which are open to all. Destroying it ends all
// calls.
class GrpcServer {
 public:
  // Makes connections take less memory. Call it before any thread starts.
  static void PrepareProcess();

  // `address` is HOST:PORT, where port 0 picks a free one. `store`, `api`
  // and `access` must outlive the server.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(
      const std::string& address, Store& store, const FleetApi& api,
      Access& access, const std::function<absl::Time()>& clock,
      const GrpcLimits& limits = {});

  virtual ~GrpcServer() = default;

  // With the port that was picked.
  virtual const std::string& address() const = 0;

  // While it is false, the health service says NOT_SERVING, but for
  // FleetService: history can still be read.
  virtual void SetStoring(bool storing) = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_RPC_GRPC_SERVER_H_
