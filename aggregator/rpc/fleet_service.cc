#include "aggregator/rpc/calls.h"
#include "aggregator/rpc/services.h"
#include "aggregator/server/fleet_api.h"
#include "rdmascope/v1/fleet.grpc.pb.h"

namespace rdmascope {
namespace {

// Each call, a watch too, has a thread of gRPC's for as long as it lasts.
class FleetService final : public v1::FleetService::Service {
 public:
  FleetService(const FleetApi& api, const Identify& identify)
      : api_(api), identify_(identify) {}

#define RDMASCOPE_UNARY(Method)                                     \
  grpc::Status Method(grpc::ServerContext* call,                    \
                      const v1::Method##Request* request,           \
                      v1::Method##Response* response) override {    \
    return ToGrpc(api_.Answer(CallOf(*call), *request, *response)); \
  }

  RDMASCOPE_UNARY(ListHosts)
  RDMASCOPE_UNARY(GetHost)
  RDMASCOPE_UNARY(ListSignals)
  RDMASCOPE_UNARY(QueryRange)
  RDMASCOPE_UNARY(Rank)
  RDMASCOPE_UNARY(ListResourceUsage)
  RDMASCOPE_UNARY(FindLeaks)
  RDMASCOPE_UNARY(FindCnpStorms)
  RDMASCOPE_UNARY(GetTraceSummary)
  RDMASCOPE_UNARY(ListIncidents)
  RDMASCOPE_UNARY(GetIncident)
  RDMASCOPE_UNARY(Diagnose)
  RDMASCOPE_UNARY(BacktestRules)
  RDMASCOPE_UNARY(CreateSilence)
  RDMASCOPE_UNARY(ListSilences)
  RDMASCOPE_UNARY(ExpireSilence)
  RDMASCOPE_UNARY(SendTestAlert)
  RDMASCOPE_UNARY(ListEnrolments)
  RDMASCOPE_UNARY(ForgetEnrolment)
  RDMASCOPE_UNARY(CreateBackup)
  RDMASCOPE_UNARY(GetStatus)
#undef RDMASCOPE_UNARY

  grpc::Status WatchIncidents(
      grpc::ServerContext* call, const v1::WatchIncidentsRequest* request,
      grpc::ServerWriter<v1::WatchIncidentsResponse>* stream) override {
    return ToGrpc(api_.Stream(
        CallOf(*call), *request, [&](const FleetApi::Message& response) {
          return stream->Write(
              dynamic_cast<const v1::WatchIncidentsResponse&>(response));
        }));
  }

 private:
  Call CallOf(const grpc::ServerContext& call) const {
    return {.identify = std::bind_front(std::cref(identify_), ProofOf(call)),
            .gone = [&call] { return call.IsCancelled(); }};
  }

  const FleetApi& api_;
  const Identify& identify_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewFleetService(const FleetApi& api,
                                               const Identify& identify) {
  return std::make_unique<FleetService>(api, identify);
}

}  // namespace rdmascope
