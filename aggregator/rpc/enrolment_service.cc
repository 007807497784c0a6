#include "aggregator/access/access.h"
#include "aggregator/rpc/calls.h"
#include "aggregator/rpc/services.h"
#include "rdmascope/v1/enrolment.grpc.pb.h"

namespace rdmascope {
namespace {

class EnrolmentService final : public v1::EnrolmentService::Service {
 public:
  explicit EnrolmentService(Access& access) : access_(access) {}

  grpc::Status Enrol(grpc::ServerContext* call, const v1::EnrolRequest* request,
                     v1::EnrolResponse* response) override {
    const auto certificate = access_.Enrol(request->host_id(), ProofOf(*call));
    if (certificate.ok()) response->set_certificate(*certificate);
    return ToGrpc(certificate.status());
  }

 private:
  Access& access_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewEnrolmentService(Access& access) {
  return std::make_unique<EnrolmentService>(access);
}

}  // namespace rdmascope
