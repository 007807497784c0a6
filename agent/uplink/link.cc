#include "agent/uplink/link.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "rdmascope/v1/ingest.grpc.pb.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// gRPC receives 4 MiB, and the other batches of a request need room too.
constexpr size_t kMaxParcelBytes = size_t{3584} << 10;

// Each stream gets a new channel, so that the name is resolved again and our
// backoff is the only one.
std::shared_ptr<grpc::Channel> NewChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // The hosts of a simulated fleet share one connection, which outlives them.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  // A host's $http_proxy is for the way out of the fleet.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

}  // namespace

bool Link::Repeats::IsNews(std::string message) {
  std::erase_if(message, absl::ascii_isdigit);
  const Clock::time_point now = Clock::now();
  if (message == last_ && now - last_time_ < std::chrono::hours(1))
    return false;
  last_ = std::move(message);
  last_time_ = now;
  return true;
}

Link::Link(std::string address, const Uplink::Options& options)
    : address_(std::move(address)),
      options_(options),
      outbox_(options.max_queued_bytes),
      backoff_(options.min_backoff),
      thread_(&Link::Run, this) {}

Link::~Link() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (context_ != nullptr) context_->TryCancel();
  }
  changed_.notify_all();
  thread_.join();
}

void Link::Send(std::shared_ptr<const Parcel> parcel) {
  const size_t wire_bytes =
      parcel->schema->ByteSizeLong() + parcel->batch.ByteSizeLong();
  const std::lock_guard lock(mutex_);
  if (wire_bytes > kMaxParcelBytes) {
    return Lose(
        1, refusals_,
        absl::StrCat("a batch of ", wire_bytes, " bytes is too large to send"));
  }
  if (const size_t dropped = outbox_.Push(std::move(parcel))) {
    Lose(dropped, overflows_, "the queue is full, so the oldest are dropped");
  }
  changed_.notify_all();
}

void Link::RetryNow() {
  const std::lock_guard lock(mutex_);
  retry_now_ = true;
  backoff_ = options_.min_backoff;
  changed_.notify_all();
}

absl::Status Link::WaitUntilQueued(size_t bytes, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  if (changed_.wait_until(lock, deadline,
                          [&] { return outbox_.bytes() <= bytes; })) {
    return absl::OkStatus();
  }
  const std::string lacks =
      absl::StrCat("aggregator ", address_, " lacks ", outbox_.size(),
                   outbox_.size() == 1 ? " batch: " : " batches: ");
  return outage_.empty()
             ? absl::DeadlineExceededError(lacks + "no acknowledgement yet")
             : absl::UnavailableError(lacks + outage_);
}

uint64_t Link::lost_batches() const {
  const std::lock_guard lock(mutex_);
  return lost_batches_;
}

void Link::Run() {
  std::minstd_rand random(std::random_device{}());
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || outbox_.size() > 0; });
    if (stopping_) return;
    const v1::ReportRequest first = outbox_.StartStream();
    stream_ended_ = stalled_ = retry_now_ = false;
    responses_ = 0;
    waiting_since_ = Clock::now();
    absl::Status status;
    {
      grpc::ClientContext context;
      context_ = &context;
      lock.unlock();
      status = Stream(first, context);
      lock.lock();
      context_ = nullptr;
    }
    if (stopping_) return;
    OnStreamEnd(status);

    // Jitter spreads a fleet that lost its aggregator all at once.
    const absl::Duration pause =
        backoff_ * std::uniform_real_distribution(0.5, 1.0)(random);
    backoff_ = std::min(2 * backoff_, options_.max_backoff);
    changed_.wait_for(lock, absl::ToChronoNanoseconds(pause),
                      [&] { return stopping_ || retry_now_; });
  }
}

absl::Status Link::Stream(const v1::ReportRequest& first,
                          grpc::ClientContext& context) {
  const auto stub = v1::IngestService::NewStub(NewChannel(address_));
  const auto stream = stub->Report(&context);
  std::thread reader([&] {
    for (v1::ReportResponse response; stream->Read(&response);)
      OnResponse(response);
    const std::lock_guard lock(mutex_);
    stream_ended_ = true;
    changed_.notify_all();
  });
  std::optional<v1::ReportRequest> request = first;
  while (request && stream->Write(*request)) request = WaitForRequest();
  reader.join();
  const grpc::Status status = stream->Finish();
  if (status.ok()) return absl::UnavailableError("it ended the stream");
  return {static_cast<absl::StatusCode>(status.error_code()),
          CleanName(status.error_message())};
}

std::optional<v1::ReportRequest> Link::WaitForRequest() {
  std::unique_lock lock(mutex_);
  while (!stopping_ && !stream_ended_) {
    const bool awaited = outbox_.awaits_response();
    if (!awaited) waiting_since_ = Clock::now();
    // Keepalive finds a dead peer, but not one that lives and does nothing.
    const Clock::time_point limit =
        waiting_since_ + absl::ToChronoNanoseconds(options_.response_timeout);
    if (awaited && Clock::now() >= limit) {
      stalled_ = true;
      context_->TryCancel();
      break;
    }
    if (std::optional<v1::ReportRequest> request = outbox_.NextRequest())
      return request;
    changed_.wait_until(lock, limit);
  }
  return std::nullopt;
}

void Link::OnResponse(const v1::ReportResponse& response) {
  const std::lock_guard lock(mutex_);
  outbox_.Settle(response);
  waiting_since_ = Clock::now();
  outage_.clear();
  // The first response only answers the schema. A stream that fails right after
  // it must still back off, and is no news.
  if (++responses_ == 2) {
    spdlog::info("aggregator {}: connected", address_);
    outages_ = {};
    backoff_ = options_.min_backoff;
  }
  if (!response.refused().empty()) {
    Lose(response.refused_size(), refusals_,
         "refused: " + CleanName(response.refused(0).reason()));
  }
  changed_.notify_all();
}

void Link::OnStreamEnd(const absl::Status& status) {
  outage_ = stalled_ ? "no response in " +
                           absl::FormatDuration(options_.response_timeout)
                     : status.ToString();
  if (absl::IsInvalidArgument(status)) {
    Lose(outbox_.DropLastSchema(), refusals_,
         absl::StrCat("refused: ", status.message()));
    changed_.notify_all();
  } else if (outages_.IsNews(outage_)) {
    spdlog::warn("aggregator {}: {}; queueing batches and retrying", address_,
                 outage_);
  }
}

void Link::Lose(size_t batches, Repeats& repeats, const std::string& why) {
  lost_batches_ += batches;
  if (!repeats.IsNews(why)) return;
  spdlog::error("aggregator {}: losing batches ({} so far): {}", address_,
                lost_batches_, why);
}

}  // namespace rdmascope
