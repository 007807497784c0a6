#include "agent/uplink/link.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "google/protobuf/util/message_differencer.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// Of memory. Only a single batch makes a request larger.
constexpr size_t kRequestBytes = size_t{256} << 10;
// Under the 4 MiB that gRPC receives.
constexpr size_t kMaxWireBytes = size_t{4000} << 10;
// gRPC answers pings and notices a closed stream only when it is polled. Each
// time costs the host a wake-up, so there is one between ticks of 10 seconds.
constexpr auto kPollPeriod = std::chrono::seconds(6);
// For a backlog that was put off without a pause.
constexpr auto kRetryPause = std::chrono::seconds(2);
constexpr auto kMaxBacklogPause = std::chrono::milliseconds(600'000);
// The end of a stream that lasted this long is news, whatever its cause.
constexpr auto kSteadyStream = std::chrono::minutes(1);

// The code alone may also mean a limit that an operator can raise.
bool IsTooLarge(const absl::Status& status) {
  return absl::IsResourceExhausted(status) &&
         absl::StrContains(status.message(), "larger than max");
}

}  // namespace

Link::Link(std::string address, size_t aggregator,
           std::shared_ptr<Outbox> outbox, const Uplink::Options& options)
    : address_(std::move(address)),
      aggregator_(aggregator),
      outbox_(std::move(outbox)),
      options_(options),
      request_bytes_(kRequestBytes),
      backoff_(options.min_backoff),
      thread_(&Link::Run, this) {}

Link::~Link() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (stream_ != nullptr) stream_->Cancel();
  }
  changed_.notify_all();
  outbox_->Wake(aggregator_);
  thread_.join();
}

void Link::RetryNow() {
  const std::lock_guard lock(mutex_);
  retry_now_ = true;
  backoff_ = options_.min_backoff;
  changed_.notify_all();
}

absl::Status Link::Arrears() const {
  const uint64_t owed = outbox_->CountOwed(aggregator_);
  if (owed == 0 && !outbox_->HasUntoldLosses(aggregator_))
    return absl::OkStatus();
  const std::string lacks = absl::StrCat(
      "aggregator ", address_, " lacks ",
      owed == 0 ? "word of lost batches"
                : absl::StrCat(owed, owed == 1 ? " batch" : " batches"),
      ": ");
  const std::lock_guard lock(mutex_);
  return outage_.empty()
             ? absl::DeadlineExceededError(lacks + "no acknowledgement yet")
             : absl::UnavailableError(lacks + outage_);
}

void Link::Run() {
  while (!stopping() && outbox_->newest_schema() == nullptr)
    outbox_->Wait(aggregator_, Clock::now() + std::chrono::hours(1));

  std::minstd_rand random(std::random_device{}());
  while (!stopping()) {
    const Clock::time_point start = Clock::now();
    const absl::Status status = Connect();
    if (stopping()) return;
    if (Clock::now() - start >= kSteadyStream && sent_schema_ != nullptr)
      outages_ = {};
    OnStreamEnd(options_.dialer.Explain(address_, status));

    // Jitter spreads a fleet that lost its aggregator all at once.
    std::unique_lock lock(mutex_);
    const absl::Duration pause =
        backoff_ * std::uniform_real_distribution(0.25, 1.0)(random);
    backoff_ = std::min(2 * backoff_, options_.max_backoff);
    changed_.wait_for(lock, absl::ToChronoNanoseconds(pause),
                      [&] { return stopping_ || retry_now_; });
    retry_now_ = false;
  }
}

absl::Status Link::Connect() {
  sent_schema_ = nullptr;
  ASSIGN_OR_RETURN(const std::unique_ptr<ReportStream> stream,
                   ReportStream::Open(options_.dialer, address_));
  {
    const std::lock_guard lock(mutex_);
    stream_ = stream.get();
    if (stopping_) stream->Cancel();
  }
  absl::Status status = Stream(*stream);
  const std::lock_guard lock(mutex_);
  stream_ = nullptr;
  return status;
}

absl::Status Link::Stream(ReportStream& stream) {
  RETURN_IF_ERROR(Greet(stream));
  while (!stopping()) {
    const Clock::time_point now = Clock::now();
    const bool with_backlog = now >= backlog_due_;
    const Load load = outbox_->Next(aggregator_, request_bytes_, with_backlog);
    if (!load.empty()) {
      if (absl::Status sent = Deliver(stream, load); !sent.ok()) {
        OnFailure(load, sent);
        return sent;
      }
      continue;
    }
    const Clock::time_point poll = now + kPollPeriod;
    outbox_->Wait(aggregator_,
                  with_backlog ? poll : std::min(poll, backlog_due_));
    ASSIGN_OR_RETURN(const auto unasked, stream.Read(absl::ZeroDuration()));
    if (unasked) Heed(*unasked);
  }
  return absl::CancelledError();
}

absl::Status Link::Greet(ReportStream& stream) {
  // A refused schema must not keep the batches of other schemas waiting.
  SchemaPtr schema = outbox_->newest_schema();
  if (schema == refused_schema_ && accepted_schema_) schema = accepted_schema_;
  v1::ReportRequest request;
  *request.mutable_schema() = *schema;
  const absl::Status written = Write(stream, request);
  const absl::StatusOr<v1::ReportResponse> greeting =
      written.ok() ? AwaitResponse(stream) : written;
  if (!greeting.ok()) {
    if (absl::IsInvalidArgument(greeting.status()) ||
        IsTooLarge(greeting.status())) {
      refused_schema_ = schema;
    }
    return greeting.status();
  }
  if (schema == refused_schema_) refused_schema_ = nullptr;
  sent_schema_ = accepted_schema_ = schema;
  backlog_due_ = {};
  outbox_->Greet(aggregator_, *greeting, had_outage_);
  Heed(*greeting);
  return absl::OkStatus();
}

absl::Status Link::Deliver(ReportStream& stream, const Load& load) {
  v1::ReportRequest request;
  request.set_backlog(load.backlog);
  request.mutable_losses()->Add(load.losses.begin(), load.losses.end());
  for (const auto& parcel : load.parcels)
    *request.add_batches() = parcel->batch;
  const SchemaPtr schema =
      load.parcels.empty() ? sent_schema_ : load.parcels[0]->schema;
  if (schema != sent_schema_) *request.mutable_schema() = *schema;

  if (const size_t bytes = request.ByteSizeLong(); bytes > kMaxWireBytes) {
    outbox_->GiveUp(
        aggregator_, load,
        absl::StrCat("a batch of ", bytes, " bytes is too large to send"));
    return absl::OkStatus();
  }
  // Pages of the spool each have their own copy of a schema.
  if (load.backlog && request.has_schema() && refused_schema_ != nullptr &&
      google::protobuf::util::MessageDifferencer::Equals(*schema,
                                                         *refused_schema_)) {
    outbox_->GiveUp(aggregator_, load, "their schema was refused");
    return absl::OkStatus();
  }

  RETURN_IF_ERROR(Write(stream, request));
  ASSIGN_OR_RETURN(const v1::ReportResponse response, AwaitResponse(stream));
  Heed(response, load);
  sent_schema_ = schema;
  if (!outbox_->Conclude(aggregator_, load)) {
    // A busy aggregator puts off whatever it takes for a backlog.
    if (!load.backlog) outbox_->Demote(aggregator_, load);
    if (response.backlog_pause_ms() == 0)
      backlog_due_ = std::max(backlog_due_, Clock::now() + kRetryPause);
  }
  if (!load.backlog) accepted_schema_ = schema;

  // Not before: a stream that fails right after its greeting must back off.
  if (std::exchange(announce_, false))
    spdlog::info("aggregator {}: connected", address_);
  const std::lock_guard lock(mutex_);
  backoff_ = options_.min_backoff;
  return absl::OkStatus();
}

absl::Status Link::Write(ReportStream& stream,
                         v1::ReportRequest& request) const {
  request.set_sent_unix_ms(absl::ToUnixMillis(absl::Now()));
  return stream.Write(request, options_.response_timeout);
}

absl::StatusOr<v1::ReportResponse> Link::AwaitResponse(ReportStream& stream) {
  // Keepalive finds a dead peer, but not one that lives and does nothing.
  ASSIGN_OR_RETURN(std::optional<v1::ReportResponse> response,
                   stream.Read(options_.response_timeout));
  if (response) return *std::move(response);
  return absl::DeadlineExceededError(
      "no response in " + absl::FormatDuration(options_.response_timeout));
}

void Link::Heed(const v1::ReportResponse& response, const Load& load) {
  const Clock::time_point now = Clock::now();
  const std::chrono::milliseconds pause(response.backlog_pause_ms());
  backlog_due_ =
      std::max(backlog_due_, now + std::min(pause, kMaxBacklogPause));
  for (const std::string& raw : response.warnings()) {
    const std::string warning = CleanName(raw);
    if (warnings_.IsNews(warning, now))
      spdlog::warn("aggregator {} warns: {}", address_, warning);
  }
  outbox_->Settle(aggregator_, response, load);
  const std::lock_guard lock(mutex_);
  outage_.clear();
}

void Link::OnFailure(const Load& load, const absl::Status& status) {
  if (IsTooLarge(status) && load.parcels.size() > 1) {
    request_bytes_ /= 2;
  } else if (IsTooLarge(status) || absl::IsInvalidArgument(status)) {
    if (absl::IsInvalidArgument(status) && !load.parcels.empty() &&
        load.parcels[0]->schema != sent_schema_) {
      refused_schema_ = load.parcels[0]->schema;
    }
    outbox_->GiveUp(aggregator_, load,
                    absl::StrCat("refused: ", status.message()));
  } else if (load.backlog && !absl::IsUnavailable(status)) {
    outbox_->Postpone(aggregator_);
  }
}

void Link::OnStreamEnd(const absl::Status& status) {
  had_outage_ = true;
  if (outages_.IsNews(status.ToString(), Clock::now())) {
    announce_ = true;
    spdlog::warn("aggregator {}: {}; keeping batches and retrying", address_,
                 status.ToString());
  }
  const std::lock_guard lock(mutex_);
  outage_ = status.ToString();
}

bool Link::stopping() const {
  const std::lock_guard lock(mutex_);
  return stopping_;
}

}  // namespace rdmascope
