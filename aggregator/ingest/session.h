#ifndef RDMASCOPE_AGGREGATOR_INGEST_SESSION_H_
#define RDMASCOPE_AGGREGATOR_INGEST_SESSION_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "aggregator/access/caller.h"
#include "aggregator/ingest/committer.h"
#include "aggregator/ingest/roster.h"
#include "aggregator/store/store.h"

namespace rdmascope {

// The rules of one IngestService.Report stream, apart from its transport.
class IngestSession {
 public:
  // In one request.
  static constexpr int kMaxBatches = 20'000;
  static constexpr int kMaxLosses = 1'000;

  // The arguments must outlive this.
  IngestSession(const Store& store, Committer& committer, Roster& roster)
      : store_(store), committer_(committer), roster_(roster) {}
  ~IngestSession();

  // Call it first. An error ends the stream.
  absl::Status Begin(const Caller& caller);

  // Takes the bytes of a request that arrived at `now`. Calls `done` once, at
  // once or from the committer's thread. Until then this object must live and
  // take no other request. An error ends the stream.
  void Handle(const std::string& request, absl::Time now, Committer::Done done);

 private:
  absl::Status AdoptSchema(const v1::ReportRequest& request);
  absl::StatusOr<Committer::Job> JobOf(const std::string& bytes,
                                       absl::Time now);
  void DropOldWarnings(v1::ReportResponse& response);

  const Store& store_;
  Committer& committer_;
  Roster& roster_;
  Caller caller_;
  std::unique_ptr<Roster::Seat> seat_;
  std::shared_ptr<const HostSchema> schema_;
  // As last told.
  std::vector<std::string> warnings_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INGEST_SESSION_H_
