#include "tests/support/running_aggregator.h"

#include <chrono>
#include <stdexcept>

#include "grpcpp/create_channel.h"
#include "rdmascope/v1/fleet.grpc.pb.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"

namespace rdmascope {

using Stub = v1::FleetService::Stub;

struct RunningAggregator::Client {
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(
      grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                   Response*),
      const std::string& request) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() +
                         std::chrono::minutes(2));
    Response response;
    const grpc::Status status =
        (*stub.*method)(&context, ParseProto<Request>(request), &response);
    if (status.ok()) return response;
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                        status.error_message());
  }

  std::unique_ptr<Stub> stub;
};

RunningAggregator::RunningAggregator(std::vector<std::string> flags)
    : flags_(std::move(flags)) {
  Start();
}

RunningAggregator::~RunningAggregator() = default;

void RunningAggregator::Start() {
  client_.reset();
  std::vector<std::string> argv = {
      ProgramPath("rdmascope-aggregator"), "--data_dir=" + data_dir_.path(),
      "--grpc_listen=" + address_, "--http_listen=127.0.0.1:0"};
  argv.insert(argv.end(), flags_.begin(), flags_.end());
  process_ = std::make_unique<Subprocess>(argv);

  const std::string marker = "listening on ";
  std::string log;
  Eventually([&] {
    log = process_->err();
    return log.find(marker) != std::string::npos || !process_->Running();
  });
  size_t start = log.find(marker);
  if (start == std::string::npos) {
    throw std::runtime_error("the aggregator did not start: " +
                             process_->err());
  }
  start += marker.size();
  address_ = log.substr(start, log.find_first_of(" \n", start) - start);
  client_ = std::make_unique<Client>(Client{v1::FleetService::NewStub(
      grpc::CreateChannel(address_, grpc::InsecureChannelCredentials()))});
}

absl::StatusOr<v1::ListHostsResponse> RunningAggregator::ListHosts(
    const std::string& request) {
  return client_->Call(&Stub::ListHosts, request);
}

absl::StatusOr<v1::GetHostResponse> RunningAggregator::GetHost(
    const std::string& request) {
  return client_->Call(&Stub::GetHost, request);
}

absl::StatusOr<v1::QueryRangeResponse> RunningAggregator::QueryRange(
    const std::string& request) {
  return client_->Call(&Stub::QueryRange, request);
}

absl::StatusOr<v1::RankResponse> RunningAggregator::Rank(
    const std::string& request) {
  return client_->Call(&Stub::Rank, request);
}

absl::StatusOr<v1::ListResourceUsageResponse>
RunningAggregator::ListResourceUsage(const std::string& request) {
  return client_->Call(&Stub::ListResourceUsage, request);
}

absl::StatusOr<v1::FindLeaksResponse> RunningAggregator::FindLeaks(
    const std::string& request) {
  return client_->Call(&Stub::FindLeaks, request);
}

absl::StatusOr<v1::FindCnpStormsResponse> RunningAggregator::FindCnpStorms(
    const std::string& request) {
  return client_->Call(&Stub::FindCnpStorms, request);
}

absl::StatusOr<v1::GetTraceSummaryResponse> RunningAggregator::GetTraceSummary(
    const std::string& request) {
  return client_->Call(&Stub::GetTraceSummary, request);
}

}  // namespace rdmascope
