#ifndef RDMASCOPE_AGENT_UPLINK_REPORT_STREAM_H_
#define RDMASCOPE_AGENT_UPLINK_REPORT_STREAM_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/tls/dialer.h"
#include "rdmascope/v1/ingest.pb.h"

namespace rdmascope {

// One call of IngestService.Report, in which every wait has a limit. After an
// error, which says why it ended, only destroy it.
class ReportStream {
 public:
  // Does not wait. Each stream has a channel of its own, so that the name is
  // resolved and the certificates are read again.
  static absl::StatusOr<std::unique_ptr<ReportStream>> Open(
      const Dialer& dialer, const std::string& address);

  virtual ~ReportStream() = default;

  virtual absl::Status Write(const v1::ReportRequest& request,
                             absl::Duration timeout) = 0;

  // Nothing if no response came in time. Call it every few seconds even if none
  // is due: that is also what answers the aggregator's pings.
  virtual absl::StatusOr<std::optional<v1::ReportResponse>> Read(
      absl::Duration timeout) = 0;

  // The one method that another thread may call.
  virtual void Cancel() = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_REPORT_STREAM_H_
