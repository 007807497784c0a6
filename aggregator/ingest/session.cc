#include "aggregator/ingest/session.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/ingest/report_parser.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// More batches than this at once are not live, whatever the request says.
constexpr int kMaxLiveBatches = 64;
constexpr int64_t kMaxLiveAgeMs = 60'000;

bool GivesWay(const Delivery& delivery) {
  if (delivery.batches.empty()) return false;
  const UnixMs sent =
      delivery.sent_ms != 0 ? delivery.sent_ms : delivery.arrival_ms;
  const UnixMs oldest =
      sent - delivery.schema->inventory->max_gap_ms() - kMaxLiveAgeMs;
  return delivery.backlog || delivery.batches.size() > kMaxLiveBatches ||
         std::ranges::any_of(delivery.batches, [&](const v1::Batch& batch) {
           return batch.unix_ms() < oldest;
         });
}

// At most once in 10 seconds, for all streams: a fleet may share one mistake.
void LogRefusal(const Caller& caller, const absl::Status& status,
                absl::Time now) {
  static std::atomic<int64_t> last_period = 0;
  const int64_t period = absl::ToUnixSeconds(now) / 10;
  if (last_period.exchange(period) == period) return;
  spdlog::warn("refused the stream of {}: {}",
               caller.name.empty() ? "an agent" : Quoted(caller.name),
               CleanName(status.message()));
}

absl::Status CheckCount(absl::string_view field, int count, int limit) {
  if (count <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(field, " has ", count, " entries; the limit is ", limit));
}

}  // namespace

IngestSession::~IngestSession() {
  if (schema_ != nullptr) --store_.meters().streams;
}

absl::Status IngestSession::Begin(const Caller& caller) {
  caller_ = caller;
  if (caller.role == Role::kAnyone) return absl::OkStatus();
  if (caller.role != Role::kAgent) {
    return absl::PermissionDeniedError(
        "only an agent's certificate may report");
  }
  // Now, so that streams that never say a word count too.
  ASSIGN_OR_RETURN(seat_, roster_.Join(caller.name));
  return absl::OkStatus();
}

absl::Status IngestSession::AdoptSchema(const v1::ReportRequest& request) {
  if (!request.has_schema()) {
    if (schema_ != nullptr) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "schema is required in a stream's first request");
  }
  const std::string& id = request.schema().host().id();
  if (caller_.role != Role::kAnyone && id != caller_.name) {
    return absl::PermissionDeniedError(absl::StrCat(
        "schema.host.id is ", Quoted(id), ", but the certificate is that of ",
        Quoted(caller_.name)));
  }
  if (schema_ != nullptr && id != schema_->host_id()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "schema.host.id is ", Quoted(id), ", but this stream is that of ",
        Quoted(schema_->host_id())));
  }
  ASSIGN_OR_RETURN(schema_, store_.Prepare(request.schema()));
  if (seat_ == nullptr) {
    ASSIGN_OR_RETURN(seat_, roster_.Join(id));
  }
  return absl::OkStatus();
}

absl::StatusOr<Committer::Job> IngestSession::JobOf(const std::string& bytes,
                                                    absl::Time now) {
  ASSIGN_OR_RETURN(v1::ReportRequest request, ParseReport(bytes));
  RETURN_IF_ERROR(CheckCount("batches", request.batches_size(), kMaxBatches));
  RETURN_IF_ERROR(CheckCount("losses", request.losses_size(), kMaxLosses));
  const bool first = schema_ == nullptr;
  RETURN_IF_ERROR(AdoptSchema(request));

  const UnixMs sent = request.sent_unix_ms();
  Delivery delivery{.schema = schema_,
                    .backlog = request.backlog(),
                    .sent_ms = sent > 0 && sent <= kMaxUnixMs ? sent : 0,
                    .arrival_ms = absl::ToUnixMillis(now)};
  delivery.batches.Swap(request.mutable_batches());
  delivery.losses.Swap(request.mutable_losses());
  RETURN_IF_ERROR(seat_->Observe(delivery));
  const bool gives_way = GivesWay(delivery);
  return Committer::Job{.delivery = std::move(delivery),
                        .bytes = bytes.size(),
                        .gives_way = gives_way,
                        .wants_turn = first || request.backlog()};
}

void IngestSession::DropOldWarnings(v1::ReportResponse& response) {
  std::vector<std::string> present(response.warnings().begin(),
                                   response.warnings().end());
  response.clear_warnings();
  for (const std::string& warning : present) {
    if (std::ranges::count(warnings_, warning) == 0) {
      response.add_warnings(warning);
    }
  }
  warnings_ = std::move(present);
}

void IngestSession::Handle(const std::string& request, absl::Time now,
                           Committer::Done done) {
  const bool first = schema_ == nullptr;
  absl::StatusOr<Committer::Job> job = JobOf(request, now);
  if (first && schema_ != nullptr) ++store_.meters().streams;
  if (!job.ok()) {
    ++store_.meters().failed_requests;
    LogRefusal(caller_, job.status(), now);
    return done(job.status(), {});
  }
  job->done = [this, first, done = std::move(done)](
                  const absl::Status& status, v1::ReportResponse response) {
    if (!status.ok()) {
      ++store_.meters().failed_requests;
      return done(status, {});
    }
    if (first) {
      const auto stored = store_.Stored(schema_->host_id());
      response.mutable_stored()->Assign(stored.begin(), stored.end());
    }
    DropOldWarnings(response);
    done(status, std::move(response));
  };
  committer_.Submit(*std::move(job));
}

}  // namespace rdmascope
