#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/ingest/session.h"
#include "aggregator/rpc/calls.h"
#include "aggregator/rpc/services.h"
#include "common/status_macros.h"
#include "rdmascope/v1/ingest.grpc.pb.h"

namespace rdmascope {
namespace {

using Clock = std::function<absl::Time()>;
// Of bytes, as ParseReport() takes some that Protobuf would not.
using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

constexpr std::chrono::seconds kPatrolEvery(1);
constexpr absl::Duration kIdentifyEvery = absl::Seconds(5);
constexpr absl::Duration kFirstRequestWithin = absl::Minutes(1);

class ReportStream;

// What the streams share.
struct Ingest {
  const Store& store;
  const Identify& identify;
  const Clock clock;
  Roster roster;
  Committer committer;

  std::mutex mutex;
  std::set<std::shared_ptr<ReportStream>> streams;
};

// Reads, commits and answers one request at a time, so a stream can never have
// more than that in memory, and a slow disk slows its agent.
class ReportStream final : public Reactor,
                           public std::enable_shared_from_this<ReportStream> {
 public:
  ReportStream(Ingest& ingest, Proof proof)
      : ingest_(ingest),
        proof_(std::move(proof)),
        start_(ingest.clock()),
        identified_(start_),
        session_(std::in_place, ingest.store, ingest.committer, ingest.roster) {
  }

  void Start() {
    const absl::StatusOr<Caller> caller = ingest_.identify(proof_);
    const std::lock_guard lock(mutex_);
    if (!caller.ok()) return End(caller.status());
    caller_ = *caller;
    absl::Status status = CheckExpiry(start_);
    if (status.ok()) status = session_->Begin(caller_);
    if (!status.ok()) return End(status);
    StartRead(&request_);
  }

  // Ends the stream if its caller may no longer have it. One thread calls it,
  // after Start().
  void Patrol(absl::Time now) {
    absl::Status status = CheckExpiry(now);
    if (status.ok() && absl::AbsDuration(now - identified_) >= kIdentifyEvery) {
      identified_ = now;
      status = IdentifyAgain();
    }
    const std::lock_guard lock(mutex_);
    if (status.ok() && !heard_ && now - start_ > kFirstRequestWithin) {
      status = absl::UnavailableError(
          absl::StrCat("no request came within the limit of ",
                       absl::FormatDuration(kFirstRequestWithin)));
    }
    if (!status.ok()) End(status);
  }

  void OnReadDone(bool ok) override {
    const absl::Time now = ingest_.clock();
    {
      const std::lock_guard lock(mutex_);
      if (!ok) return End(absl::OkStatus());
      if (const absl::Status status = CheckExpiry(now); !status.ok())
        End(status);
      if (end_) return;
      heard_ = committing_ = true;
    }
    // The stream may be done before Handle() returns.
    const auto self = shared_from_this();
    session_->Handle(
        TakeRequest(), now,
        [self](const absl::Status& status, const v1::ReportResponse& response) {
          self->Answer(status, response);
        });
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    if (!ok) return End(absl::CancelledError());
    if (!end_) StartRead(&request_);
  }

  void OnDone() override {
    session_.reset();  // Its seat is free at once, whoever still holds this.
    const auto self = shared_from_this();
    const std::lock_guard lock(ingest_.mutex);
    ingest_.streams.erase(self);
  }

 private:
  absl::Status CheckExpiry(absl::Time now) const {
    if (now < caller_.expiry) return absl::OkStatus();
    return absl::UnauthenticatedError("the certificate has expired");
  }

  absl::Status IdentifyAgain() const {
    ASSIGN_OR_RETURN(const Caller caller, ingest_.identify(proof_));
    if (caller.role == caller_.role && caller.name == caller_.name) {
      return absl::OkStatus();
    }
    return absl::UnauthenticatedError("who the caller is has changed");
  }

  std::string TakeRequest() {
    std::vector<grpc::Slice> slices;
    std::string bytes;
    bytes.reserve(request_.Length());
    if (request_.Dump(&slices).ok()) {
      for (const grpc::Slice& slice : slices) {
        bytes.append(reinterpret_cast<const char*>(slice.begin()),
                     slice.size());
      }
    }
    request_.Clear();
    return bytes;
  }

  void Answer(const absl::Status& status, const v1::ReportResponse& response) {
    const std::lock_guard lock(mutex_);
    committing_ = false;
    if (end_) return Finish(ToGrpc(*end_));
    if (!status.ok()) return End(status);
    const grpc::Slice bytes(response.SerializeAsString());
    response_ = grpc::ByteBuffer(&bytes, 1);
    StartWrite(&response_);
  }

  // Needs mutex_. The first status stands, and waits for a commit under way.
  void End(const absl::Status& status) {
    if (end_) return;
    end_ = status;
    if (!committing_) Finish(ToGrpc(status));
  }

  Ingest& ingest_;
  const Proof proof_;
  const absl::Time start_;
  absl::Time identified_;
  Caller caller_;
  std::optional<IngestSession> session_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;

  // Held while an operation starts, so that none starts after Finish().
  std::mutex mutex_;
  bool heard_ = false;
  bool committing_ = false;
  std::optional<absl::Status> end_;
};

class IngestService final
    : public v1::IngestService::WithRawCallbackMethod_Report<
          v1::IngestService::Service> {
 public:
  IngestService(Store& store, const Identify& identify, const Clock& clock)
      : ingest_{store, identify, clock, {}, {store, clock}},
        patrol_([this] { Patrol(); }) {}

  ~IngestService() override {
    {
      const std::lock_guard lock(ingest_.mutex);
      stopping_ = true;
    }
    stop_.notify_one();
    patrol_.join();
  }

  Reactor* Report(grpc::CallbackServerContext* call) override {
    const auto stream = std::make_shared<ReportStream>(ingest_, ProofOf(*call));
    stream->Start();  // gRPC calls nothing of it until this returns.
    const std::lock_guard lock(ingest_.mutex);
    ingest_.streams.insert(stream);
    return stream.get();
  }

 private:
  void Patrol() {
    std::unique_lock lock(ingest_.mutex);
    while (!stop_.wait_for(lock, kPatrolEvery, [this] { return stopping_; })) {
      const std::vector streams(ingest_.streams.begin(), ingest_.streams.end());
      lock.unlock();
      const absl::Time now = ingest_.clock();
      for (const auto& stream : streams) stream->Patrol(now);
      lock.lock();
    }
  }

  Ingest ingest_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::thread patrol_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewIngestService(Store& store,
                                                const Identify& identify,
                                                const Clock& clock) {
  return std::make_unique<IngestService>(store, identify, clock);
}

}  // namespace rdmascope
