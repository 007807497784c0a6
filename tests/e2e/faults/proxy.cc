#include "tests/e2e/faults/proxy.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "rdmascope/v1/ingest.grpc.pb.h"
#include "tests/e2e/faults/generated.h"

namespace rdmascope {
namespace {

// An aggregator lists only so many of a host's runs.
constexpr size_t kRunsToRemember = 16;

class GrpcProxy final : public Proxy, public v1::IngestService::Service {
 public:
  explicit GrpcProxy(std::string aggregator)
      : aggregator_(std::move(aggregator)) {
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                             &port_);
    server_ = builder.RegisterService(this).BuildAndStart();
  }
  ~GrpcProxy() override { server_->Shutdown(std::chrono::system_clock::now()); }

  std::string address() const override {
    return absl::StrCat("127.0.0.1:", port_);
  }
  void Plan(Mishap mishap) override { mishap_ = mishap; }
  void SetDown(bool down) override { down_ = down; }
  uint64_t acknowledgements() const override { return acknowledgements_; }
  Acknowledged Of(const std::string& host) const override {
    const std::lock_guard lock(mutex_);
    return hosts_.contains(host) ? hosts_.at(host).acknowledged
                                 : Acknowledged();
  }
  std::vector<std::string> violations() const override {
    const std::lock_guard lock(mutex_);
    return violations_;
  }

  grpc::Status Report(
      grpc::ServerContext* call,
      grpc::ServerReaderWriter<v1::ReportResponse, v1::ReportRequest>* agent)
      override {
    grpc::Status cut = {grpc::UNAVAILABLE, "cut by the test"};
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    const auto stub = v1::IngestService::NewStub(grpc::CreateCustomChannel(
        aggregator_, grpc::InsecureChannelCredentials(), arguments));
    const auto context = grpc::ClientContext::FromServerContext(*call);
    const auto aggregator = stub->Report(context.get());

    v1::Schema schema;
    bool first = true;
    for (v1::ReportRequest request; agent->Read(&request); first = false) {
      if (request.has_schema()) schema = request.schema();
      const Mishap mishap = request.batches().empty()
                                ? Mishap::kNone
                                : mishap_.exchange(Mishap::kNone);
      if (down_ || mishap == Mishap::kCutBefore) return cut;
      // Another stream's acknowledgement may overtake this one's greeting.
      const Host before = first ? Recall(schema.host().id()) : Host();
      v1::ReportResponse response;
      for (int i = mishap == Mishap::kSentTwice ? 2 : 1; i > 0; --i) {
        if (!aggregator->Write(request) || !aggregator->Read(&response)) {
          const grpc::Status end = aggregator->Finish();
          return end.ok() ? cut : end;
        }
        if (first) CheckGreeting(before, response);
        Note(schema, request, response, first);
      }
      if (mishap == Mishap::kCutAfter || !agent->Write(response)) return cut;
    }
    return cut;
  }

 private:
  struct Host {
    Acknowledged acknowledged;
    std::vector<uint64_t> latest_runs;
  };

  Host Recall(const std::string& host) {
    const std::lock_guard lock(mutex_);
    return hosts_[host];
  }

  void CheckGreeting(const Host& host, const v1::ReportResponse& greeting) {
    for (const uint64_t run : host.latest_runs) {
      SequenceSet listed;
      for (const v1::SequenceRange& range : greeting.stored()) {
        if (range.run_id() == run) listed.Add(range.first(), range.last());
      }
      SequenceSet both = listed;
      for (const auto& range : host.acknowledged.stored.at(run).ranges())
        both.Add(range.first, range.last);
      if (both.ranges() == listed.ranges()) continue;
      const std::lock_guard lock(mutex_);
      violations_.push_back(absl::StrCat("acknowledged batches of run ", run,
                                         " are missing from a greeting"));
    }
  }

  void Note(const v1::Schema& schema, const v1::ReportRequest& request,
            const v1::ReportResponse& response, bool greeting) {
    const std::lock_guard lock(mutex_);
    Host& host = hosts_[schema.host().id()];
    Acknowledged& noted = host.acknowledged;
    for (const v1::Batch& batch : request.batches()) {
      if (batch.values().empty()) continue;
      const GeneratedTick tick = TickOf(std::ranges::max(batch.values()));
      noted.run_numbers[schema.run_id()] = tick.run;
      if (tick.sequence != batch.sequence())
        violations_.emplace_back("a batch does not have its own tick's values");
    }
    for (const v1::SequenceRange& range : response.stored()) {
      noted.stored[range.run_id()].Add(range.first(), range.last());
      if (greeting) continue;
      ++acknowledgements_;
      std::erase(host.latest_runs, range.run_id());
      host.latest_runs.push_back(range.run_id());
      if (host.latest_runs.size() > kRunsToRemember)
        host.latest_runs.erase(host.latest_runs.begin());
    }
    for (const v1::Loss& loss : request.losses()) {
      const v1::SequenceRange& range = loss.batches();
      noted.lost[range.run_id()].Add(range.first(), range.last());
    }
    for (const v1::Refusal& refusal : response.refused())
      violations_.push_back("a batch was refused: " + refusal.reason());
  }

  const std::string aggregator_;
  int port_ = 0;
  std::atomic<Mishap> mishap_ = Mishap::kNone;
  std::atomic<bool> down_ = false;
  std::atomic<uint64_t> acknowledgements_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Host> hosts_;
  std::vector<std::string> violations_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

std::unique_ptr<Proxy> Proxy::Start(const std::string& aggregator) {
  return std::make_unique<GrpcProxy>(aggregator);
}

}  // namespace rdmascope
