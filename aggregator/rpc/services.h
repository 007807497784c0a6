// The gRPC services. What each is given must outlive it.

#ifndef RDMASCOPE_AGGREGATOR_RPC_SERVICES_H_
#define RDMASCOPE_AGGREGATOR_RPC_SERVICES_H_

#include <functional>
#include <memory>

#include "absl/time/time.h"
#include "aggregator/access/caller.h"

namespace grpc {
class Service;
}

namespace rdmascope {

class Access;
class FleetApi;
class Store;

std::unique_ptr<grpc::Service> NewEnrolmentService(Access& access);

std::unique_ptr<grpc::Service> NewIngestService(
    Store& store, const Identify& identify,
    const std::function<absl::Time()>& clock);

// A call is cancelled if its caller takes no message within `answer_time`.
std::unique_ptr<grpc::Service> NewFleetService(const FleetApi& api,
                                               const Identify& identify,
                                               absl::Duration answer_time);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_RPC_SERVICES_H_
