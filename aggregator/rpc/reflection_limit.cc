#include "aggregator/rpc/reflection_limit.h"

#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_interceptor.h"

namespace rdmascope {
namespace {

namespace rpc = grpc::experimental;

constexpr size_t kMaxStreams = 128;

class Streams final : public rpc::ServerInterceptorFactoryInterface {
 public:
  rpc::Interceptor* CreateServerInterceptor(rpc::ServerRpcInfo* call) override {
    if (!absl::StartsWith(call->method(), "/grpc.reflection.")) return nullptr;
    return new Hooks(*this, call->server_context());
  }

 private:
  // A call can be cancelled from the first of these two hooks to the second.
  class Hooks final : public rpc::Interceptor {
   public:
    Hooks(Streams& streams, grpc::ServerContextBase* call)
        : streams_(streams), call_(call) {}

    void Intercept(rpc::InterceptorBatchMethods* batch) override {
      using Point = rpc::InterceptionHookPoints;
      if (batch->QueryInterceptionHookPoint(Point::POST_RECV_INITIAL_METADATA))
        streams_.Add(call_);
      if (batch->QueryInterceptionHookPoint(Point::PRE_SEND_STATUS))
        streams_.Remove(call_);
      batch->Proceed();
    }

   private:
    Streams& streams_;
    grpc::ServerContextBase* const call_;
  };

  void Add(grpc::ServerContextBase* call) {
    const std::lock_guard lock(mutex_);
    open_.push_back(call);
    if (open_.size() <= kMaxStreams) return;
    open_.front()->TryCancel();
    open_.pop_front();
  }

  void Remove(grpc::ServerContextBase* call) {
    const std::lock_guard lock(mutex_);
    open_.remove(call);
  }

  std::mutex mutex_;
  std::list<grpc::ServerContextBase*> open_;
};

}  // namespace

void LimitReflection(grpc::ServerBuilder& builder) {
  std::vector<std::unique_ptr<rpc::ServerInterceptorFactoryInterface>> all;
  all.push_back(std::make_unique<Streams>());
  builder.experimental().SetInterceptorCreators(std::move(all));
}

}  // namespace rdmascope
