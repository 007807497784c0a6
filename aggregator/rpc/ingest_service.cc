#include <utility>

#include "aggregator/ingest/session.h"
#include "aggregator/rpc/calls.h"
#include "aggregator/rpc/services.h"
#include "rdmascope/v1/ingest.grpc.pb.h"

namespace rdmascope {
namespace {

using Clock = std::function<absl::Time()>;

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

}  // namespace

std::unique_ptr<grpc::Service> NewIngestService(Store& store,
                                                const Identify& /*identify*/,
                                                const Clock& clock) {
  return std::make_unique<IngestService>(store, clock);
}

}  // namespace rdmascope
