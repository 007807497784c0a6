#include "aggregator/ingest/session.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {

absl::Status IngestSession::AdoptSchema(const v1::ReportRequest& request) {
  if (!request.has_schema()) {
    if (schema_ != nullptr) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "schema is required in a stream's first request");
  }
  ASSIGN_OR_RETURN(auto schema, store_.Prepare(request.schema()));
  if (schema_ != nullptr && schema->host_id() != schema_->host_id()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "schema.host.id is ", Quoted(schema->host_id()),
        ", but this stream is that of ", Quoted(schema_->host_id())));
  }
  schema_ = std::move(schema);
  return absl::OkStatus();
}

void IngestSession::Handle(v1::ReportRequest request, Committer::Done done) {
  const bool first = schema_ == nullptr;
  if (const absl::Status status = AdoptSchema(request); !status.ok()) {
    return done(status, {});
  }
  Delivery delivery{.schema = schema_};
  delivery.batches.Swap(request.mutable_batches());
  committer_.Submit(std::move(delivery), [this, first, done = std::move(done)](
                                             const absl::Status& status,
                                             v1::ReportResponse response) {
    if (!status.ok()) return done(status, {});
    if (first) {
      const auto stored = store_.Stored(schema_->host_id());
      response.mutable_stored()->Assign(stored.begin(), stored.end());
    }
    done(status, std::move(response));
  });
}

}  // namespace rdmascope
