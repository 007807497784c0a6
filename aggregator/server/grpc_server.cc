#include "aggregator/server/grpc_server.h"

#include <chrono>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "aggregator/ingest/session.h"
#include "aggregator/server/fleet_api.h"
#include "common/text.h"
#include "grpc/health/v1/health.pb.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "rdmascope/v1/fleet.grpc.pb.h"
#include "rdmascope/v1/ingest.grpc.pb.h"

namespace rdmascope {
namespace {

using Clock = std::function<absl::Time()>;

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

// Reads, commits and answers one request at a time, so a stream can never have
// more than that in memory, and a slow disk slows its agent.
class ReportStream final
    : public grpc::ServerBidiReactor<v1::ReportRequest, v1::ReportResponse> {
 public:
  ReportStream(const Store& store, Committer& committer)
      : session_(store, committer) {
    StartRead(&request_);
  }

  void OnReadDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::OK);
    session_.Handle(
        std::exchange(request_, {}),
        [this](const absl::Status& status, v1::ReportResponse response) {
          if (!status.ok()) return Finish(ToGrpc(status));
          response_ = std::move(response);
          StartWrite(&response_);
        });
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::CANCELLED);
    StartRead(&request_);
  }

  void OnDone() override { delete this; }

 private:
  IngestSession session_;
  v1::ReportRequest request_;
  v1::ReportResponse response_;
};

class IngestService final : public v1::IngestService::CallbackService {
 public:
  IngestService(Store& store, const Clock& clock)
      : store_(store), committer_(store, clock) {}

  grpc::ServerBidiReactor<v1::ReportRequest, v1::ReportResponse>* Report(
      grpc::CallbackServerContext* /*call*/) override {
    return new ReportStream(store_, committer_);
  }

 private:
  const Store& store_;
  Committer committer_;
};

// Each call, a watch too, has a thread of gRPC's for as long as it lasts.
class FleetService final : public v1::FleetService::Service {
 public:
  explicit FleetService(const FleetApi& api) : api_(api) {}

#define RDMASCOPE_UNARY(Method)                                        \
  grpc::Status Method(grpc::ServerContext* call,                       \
                      const v1::Method##Request* request,              \
                      v1::Method##Response* response) override {       \
    return ToGrpc(api_.Call(*request, *response, CancelledOf(*call))); \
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
  RDMASCOPE_UNARY(GetStatus)
#undef RDMASCOPE_UNARY

  grpc::Status WatchIncidents(
      grpc::ServerContext* call, const v1::WatchIncidentsRequest* request,
      grpc::ServerWriter<v1::WatchIncidentsResponse>* stream) override {
    const absl::Status status = api_.WatchIncidents(
        *request, CancelledOf(*call),
        [&](const auto& response) { return stream->Write(response); });
    return ToGrpc(status);
  }

 private:
  static FleetApi::Cancelled CancelledOf(const grpc::ServerContext& call) {
    return [&call] { return call.IsCancelled(); };
  }

  const FleetApi& api_;
};

class Server final : public GrpcServer {
 public:
  Server(Store& store, const FleetApi& api, const Clock& clock)
      : ingest_(store, clock), fleet_(api) {}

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
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    builder.RegisterService(&ingest_);
    builder.RegisterService(&fleet_);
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

  void ReportIngestDown() override {
    SetServing("", false);
    SetServing(v1::IngestService::service_full_name(), false);
  }

 private:
  void SetServing(const std::string& service, bool serving) {
    server_->GetHealthCheckService()->SetServingStatus(service, serving);
  }

  IngestService ingest_;
  FleetService fleet_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(
    const std::string& address, Store& store, const FleetApi& api,
    const Clock& clock) {
  auto server = std::make_unique<Server>(store, api, clock);
  if (absl::Status status = server->Listen(address); !status.ok())
    return status;
  return server;
}

}  // namespace rdmascope
