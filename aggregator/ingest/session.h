#ifndef RDMASCOPE_AGGREGATOR_INGEST_SESSION_H_
#define RDMASCOPE_AGGREGATOR_INGEST_SESSION_H_

#include <memory>

#include "aggregator/ingest/committer.h"
#include "aggregator/store/store.h"

namespace rdmascope {

// The rules of one IngestService.Report stream, apart from its transport.
class IngestSession {
 public:
  // The arguments must outlive this.
  IngestSession(const Store& store, Committer& committer)
      : store_(store), committer_(committer) {}

  // Calls `done` once, at once or from the committer's thread. Until then this
  // object must live and take no other request. An error ends the stream.
  void Handle(v1::ReportRequest request, Committer::Done done);

 private:
  absl::Status AdoptSchema(const v1::ReportRequest& request);

  const Store& store_;
  Committer& committer_;
  std::shared_ptr<const HostSchema> schema_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INGEST_SESSION_H_
