#include "tests/bench/rig/bench_aggregator.h"

#include <exception>
#include <iostream>
#include <vector>

#include "absl/time/clock.h"
#include "grpcpp/create_channel.h"
#include "rdmascope/v1/fleet.grpc.pb.h"
#include "tests/bench/rig/meters.h"

namespace rdmascope::bench {

using Stub = v1::FleetService::Stub;

struct BenchAggregator::Client {
  template <typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*,
                                             const Request&, Response*),
                const Request& request) {
    grpc::ClientContext context;
    context.set_wait_for_ready(true);
    context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Minutes(2)));
    Response response;
    const grpc::Status status = (*stub.*method)(&context, request, &response);
    Require(status.ok(), "a query is answered: " + status.error_message());
    return response;
  }

  std::unique_ptr<Stub> stub;
};

BenchAggregator::BenchAggregator(Security security) {
  std::vector<std::string> flags;
  if (security == kMutualTls) flags = ca_.emplace().Server().Flags();
  flags.push_back("--data_dir=" + data_.path());
  running_.emplace(flags);
  client_ = std::make_unique<Client>(
      v1::FleetService::NewStub(Connect("reader", "bench")));
}

BenchAggregator::~BenchAggregator() {
  if (std::uncaught_exceptions() > 0) {
    std::cerr << "The aggregator's log:\n" << running_->process().err();
  }
}

void BenchAggregator::Crash() {
  running_->process().Stop(SIGKILL);
  running_->Start();
  client_->stub = v1::FleetService::NewStub(Connect("reader", "bench"));
}

std::shared_ptr<grpc::Channel> BenchAggregator::ChannelOf(
    const std::string& host_id) {
  return Connect("agent", host_id);
}

std::vector<std::string> BenchAggregator::FlagsOfAgent(
    const std::string& host_id) {
  std::vector<std::string> flags;
  if (ca_) flags = ca_->Client("agent", host_id).Flags();
  flags.push_back("--aggregator=" + running_->address());
  flags.push_back("--host=" + host_id);
  return flags;
}

std::shared_ptr<grpc::Channel> BenchAggregator::Connect(
    const std::string& role, const std::string& name) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 30'000);
  auto credentials = grpc::InsecureChannelCredentials();
  if (ca_) {
    const KeyPair own = ca_->Client(role, name).pem;
    credentials = grpc::SslCredentials({ca_->pem().chain, own.key, own.chain});
  }
  return grpc::CreateCustomChannel(running_->address(), credentials, arguments);
}

// Past hours are sealed after a minute of quiet, and merged after five more.
void BenchAggregator::AwaitSealing(bool merging) {
  absl::SleepFor(absl::Seconds(65) + absl::Minutes(merging ? 5 : 0));
  // A merge takes all of a core.
  for (double before = 0; CpuSeconds(pid()) - before > 3;) {
    before = CpuSeconds(pid());
    absl::SleepFor(absl::Seconds(5));
  }
  // A client that nobody polls may have missed a keepalive.
  client_->stub = v1::FleetService::NewStub(Connect("reader", "bench"));
}

v1::RankResponse BenchAggregator::Ask(const v1::RankRequest& request) {
  return client_->Call(&Stub::Rank, request);
}

v1::FindLeaksResponse BenchAggregator::Ask(
    const v1::FindLeaksRequest& request) {
  return client_->Call(&Stub::FindLeaks, request);
}

v1::FindCnpStormsResponse BenchAggregator::Ask(
    const v1::FindCnpStormsRequest& request) {
  return client_->Call(&Stub::FindCnpStorms, request);
}

v1::ListIncidentsResponse BenchAggregator::Ask(
    const v1::ListIncidentsRequest& request) {
  return client_->Call(&Stub::ListIncidents, request);
}

v1::GetStatusResponse BenchAggregator::Ask(
    const v1::GetStatusRequest& request) {
  return client_->Call(&Stub::GetStatus, request);
}

}  // namespace rdmascope::bench
