#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "aggregator/rpc/calls.h"
#include "aggregator/rpc/services.h"
#include "aggregator/server/fleet_api.h"
#include "common/status_macros.h"
#include "grpcpp/alarm.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/support/method_handler.h"
#include "grpcpp/support/sync_stream.h"

namespace rdmascope {
namespace {

using google::protobuf::Message;
using google::protobuf::MethodDescriptor;
using Writer = grpc::ServerWriter<Message>;

std::unique_ptr<Message> Blank(const google::protobuf::Descriptor& type) {
  auto& factory = *google::protobuf::MessageFactory::generated_factory();
  return std::unique_ptr<Message>(factory.GetPrototype(&type)->New());
}

// Cancels a call, unless this is destroyed in time.
class Fuse {
 public:
  Fuse(grpc::ServerContext& call, absl::Duration time) {
    target_->call = &call;
    alarm_.Set(absl::ToChronoTime(absl::Now() + time),
               [target = target_](bool /*expired*/) {
                 const std::lock_guard lock(target->mutex);
                 if (target->call != nullptr) target->call->TryCancel();
               });
  }
  ~Fuse() {
    const std::lock_guard lock(target_->mutex);
    target_->call = nullptr;
  }

 private:
  struct Target {
    std::mutex mutex;
    grpc::ServerContext* call = nullptr;
  };

  // The alarm's callback may outlive this.
  const std::shared_ptr<Target> target_ = std::make_shared<Target>();
  grpc::Alarm alarm_;
};

// Generated code would parse a request before anyone had asked who sent it, so
// every method is served as bytes in and a stream out. On the wire, a unary
// answer is a stream of one. Each call has a thread of gRPC's while it lasts.
class FleetService final : public grpc::Service {
 public:
  FleetService(const FleetApi& api, const Identify& identify,
               absl::Duration answer_time)
      : api_(api), identify_(identify), answer_time_(answer_time) {
    const auto& service = FleetApi::Service();
    for (int i = 0; i < service.method_count(); ++i) Add(*service.method(i));
  }

 private:
  void Add(const MethodDescriptor& method) {
    namespace rpc = grpc::internal;
    const std::string& path = paths_.emplace_back(
        absl::StrCat("/", method.service()->full_name(), "/", method.name()));
    AddMethod(new rpc::RpcServiceMethod(
        path.c_str(), rpc::RpcMethod::SERVER_STREAMING,
        new rpc::ServerStreamingHandler<FleetService, grpc::ByteBuffer,
                                        Message>(
            [&method](FleetService* self, grpc::ServerContext* context,
                      const grpc::ByteBuffer* request, Writer* writer) {
              return ToGrpc(self->Serve(method, *context, *request, *writer));
            },
            this)));
  }

  absl::Status Serve(const MethodDescriptor& method,
                     grpc::ServerContext& context, grpc::ByteBuffer bytes,
                     Writer& writer) const {
    const Call call{
        .identify = std::bind_front(std::cref(identify_), ProofOf(context)),
        .gone = [&context] { return context.IsCancelled(); }};
    RETURN_IF_ERROR(Authorise(call, method).status());
    RETURN_IF_ERROR(CheckRequestBytes(bytes.Length()));
    const std::unique_ptr<Message> request = Blank(*method.input_type());
    if (!grpc::SerializationTraits<Message>::Deserialize(&bytes, request.get())
             .ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the request is not a ", method.input_type()->name(),
                       ", or has text that is not UTF-8"));
    }

    const auto write = [&](const Message& response) {
      const Fuse fuse(context, answer_time_);
      return writer.Write(response);
    };
    if (method.server_streaming()) return api_.Stream(call, *request, write);
    const std::unique_ptr<Message> response = Blank(*method.output_type());
    RETURN_IF_ERROR(api_.Answer(call, *request, *response));
    return write(*response) ? absl::OkStatus() : absl::CancelledError();
  }

  const FleetApi& api_;
  const Identify& identify_;
  const absl::Duration answer_time_;
  std::list<std::string> paths_;  // gRPC keeps pointers to them.
};

}  // namespace

std::unique_ptr<grpc::Service> NewFleetService(const FleetApi& api,
                                               const Identify& identify,
                                               absl::Duration answer_time) {
  return std::make_unique<FleetService>(api, identify, answer_time);
}

}  // namespace rdmascope
