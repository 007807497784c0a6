#include "aggregator/rpc/grpc_server.h"

#include <openssl/ssl.h>

#include <chrono>
#include <cstdlib>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "aggregator/access/access.h"
#include "aggregator/rpc/reflection_limit.h"
#include "aggregator/rpc/server_credentials.h"
#include "aggregator/rpc/services.h"
#include "common/text.h"
#include "common/tls/dialer.h"
#include "grpc/health/v1/health.pb.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "rdmascope/v1/fleet.grpc.pb.h"
#include "rdmascope/v1/ingest.grpc.pb.h"

namespace rdmascope {
namespace {

using Clock = std::function<absl::Time()>;

class Server final : public GrpcServer {
 public:
  Server(Store& store, const FleetApi& api, Access& access, const Clock& clock,
         const GrpcLimits& limits)
      : limits_(limits),
        credentials_(NewServerCredentials(access.tls())),
        enrolment_(NewEnrolmentService(access)),
        ingest_(NewIngestService(store, access.ForIngest(), clock)),
        fleet_(NewFleetService(api, access.ForQueries(), limits.answer_time)) {}

  ~Server() override {
    // Streams never end by themselves. Agents resend what was cut off, and
    // watchers resume.
    if (server_ != nullptr) {
      server_->Shutdown(std::chrono::system_clock::now() +
                        std::chrono::milliseconds(200));
    }
  }

  absl::Status Listen(const std::string& address) {
    const size_t colon = address.rfind(':');
    int port = 0;
    if (colon == std::string::npos || colon == 0 ||
        !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 ||
        port > 65535) {
      return absl::InvalidArgumentError(absl::StrCat(
          Quoted(address), " is not HOST:PORT, such as 127.0.0.1:7410"));
    }
    grpc::EnableDefaultHealthCheckService(true);
    // That service has no descriptors of its own for reflection to find.
    grpc::health::v1::HealthCheckRequest::descriptor();
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // With this on, two aggregators would silently split one port's callers.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(
        GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
    // Windows stay small, so what a stream has yet to read waits at its agent.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    // Or each connection keeps a buffer the size of its largest request.
    builder.AddChannelArgument(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, 8000);
    builder.SetResourceQuota(
        grpc::ResourceQuota().Resize(limits_.buffer_bytes));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                               limits_.calls_of_a_connection);
    LimitReflection(builder);
    builder.AddListeningPort(address, credentials_, &port);
    builder.RegisterService(enrolment_.get());
    builder.RegisterService(ingest_.get());
    builder.RegisterService(fleet_.get());
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", Quoted(address),
                       ": it is in use, or is not an address of this machine"));
    }
    address_ = absl::StrCat(address.substr(0, colon + 1), port);
    SetServing(v1::IngestService::service_full_name(), true);
    SetServing(v1::FleetService::service_full_name(), true);
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

  void SetStoring(bool storing) override {
    if (std::exchange(storing_, storing) == storing) return;
    SetServing("", storing);
    SetServing(v1::IngestService::service_full_name(), storing);
  }

 private:
  void SetServing(const std::string& service, bool serving) {
    server_->GetHealthCheckService()->SetServingStatus(service, serving);
  }

  const GrpcLimits limits_;
  const std::shared_ptr<grpc::ServerCredentials> credentials_;
  const std::unique_ptr<grpc::Service> enrolment_;
  const std::unique_ptr<grpc::Service> ingest_;
  const std::unique_ptr<grpc::Service> fleet_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
  bool storing_ = true;
};

}  // namespace

void GrpcServer::PrepareProcess() {
  // With this experiment, gRPC 1.51 ignores the limit on read chunks, and each
  // connection that has sent a backlog keeps 80 KB.
  setenv("GRPC_EXPERIMENTS", "-tcp_read_chunks", /*overwrite=*/0);
  // Or each idle connection keeps 40 KB of OpenSSL's buffers. gRPC has no such
  // option, but this is called for each new SSL.
  const auto release_buffers = [](void* ssl, void*, CRYPTO_EX_DATA*, int, auto,
                                  void*) {
    SSL_set_mode(static_cast<SSL*>(ssl), SSL_MODE_RELEASE_BUFFERS);
  };
  SSL_get_ex_new_index(0, nullptr, release_buffers, nullptr, nullptr);
}

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(
    const std::string& address, Store& store, const FleetApi& api,
    Access& access, const Clock& clock, const GrpcLimits& limits) {
  QuietenGrpcLog();
  auto server = std::make_unique<Server>(store, api, access, clock, limits);
  if (absl::Status status = server->Listen(address); !status.ok())
    return status;
  return server;
}

}  // namespace rdmascope
