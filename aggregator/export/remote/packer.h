#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_PACKER_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_PACKER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/export/remote/ledger.h"
#include "aggregator/query/context.h"

namespace rdmascope {

class IncidentLog;
struct HostHistory;

// The most history that is read at once: whole steps.
int64_t PassLengthMs(const RemoteTarget& target);

// Turns history into requests in a ledger, a bounded load at a time. Each load
// is committed with the progress that it stands for, so a crash neither loses a
// sample nor puts one in two requests. DataLoss means that history is damaged.
class Packer {
 public:
  // The arguments must outlive this.
  Packer(const QueryContext& context, const IncidentLog& incidents,
         const RemoteTarget& target, Ledger& ledger)
      : context_(context),
        incidents_(incidents),
        keys_(target),
        ledger_(ledger) {}

  // The next hosts of the cursor's pass, which it ends after the last.
  absl::Status PackOnTime();

  // The start of what has come in the gap, or of what is left of that. False if
  // nothing has.
  absl::StatusOr<bool> PackGap(const Ledger::GapId& id);

  // The hosts that were reporting when `window` began and have batches missing
  // in it. Unset if there are none, and else a number that changes while their
  // backlogs come.
  absl::StatusOr<std::optional<uint64_t>> Awaited(Window window) const;

 private:
  absl::Status PackHost(const HostHistory& history, Window window,
                        UnixMs origin);
  // For the cell, or for a host that retention has dropped.
  absl::Status PackWithoutHistory(const std::string& id,
                                  const WindowReading& reading, Window window);
  absl::Status EndDroppedHosts(Window window, UnixMs horizon);

  absl::Status FollowHost(const std::string& id, const WindowReading& reading,
                          Window window, Leg leg,
                          store::v1::ExportedHost& host);
  void FinishRequest(Ledger::Lane lane);

  const QueryContext& context_;
  const IncidentLog& incidents_;
  KeyMaker keys_;
  Ledger& ledger_;
  WriteRequestBuilder builder_;
  size_t samples_ = 0;  // In this load.
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_PACKER_H_
