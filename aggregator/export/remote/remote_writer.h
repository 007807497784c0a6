#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_REMOTE_WRITER_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_REMOTE_WRITER_H_

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/export/remote/ledger.h"
#include "aggregator/export/remote/sender.h"
#include "aggregator/export/remote/tally.h"
#include "aggregator/query/context.h"

namespace rdmascope {

class IncidentLog;

// Sends a cell to one receiver: what is on time first, a step after another,
// and between steps what has come late. One thread works it, and any may ask
// for its tally.
class RemoteWriter {
 public:
  // All must outlive it.
  struct Sources {
    const Store& store;
    const IncidentLog& incidents;
    Database& database;
    // Whether the detectors have read the history from before the start.
    std::function<bool()> judging;
  };

  RemoteWriter(Sources sources, RemoteTarget target);

  // The name must be the same.
  void Reconfigure(RemoteTarget target);

  // Makes or sends one request, or a few. Returns how long to rest before the
  // next call.
  absl::Duration Work(absl::Time now, const std::function<bool()>& cancelled);

  RemoteTally tally() const;

 private:
  // What failed, and when to try it again.
  struct Backoff {
    absl::Duration Next(absl::Duration asked = absl::ZeroDuration());
    absl::Duration wait;
  };

  // These return false if there was nothing to do.
  absl::StatusOr<bool> WorkOnTime(const QueryContext& context);
  absl::StatusOr<bool> WorkLate(const QueryContext& context);
  absl::StatusOr<bool> BeginPass(const QueryContext& context);

  // After a start, agents need a while to bring what the aggregator missed. To
  // go on without it would make it late.
  absl::StatusOr<bool> AwaitsAgents(const QueryContext& context, Window window);

  // Moves the cursor on, and keeps the reason.
  absl::Status Skip(UnixMs until, absl::string_view why, absl::Time now);
  absl::Status PollGaps(absl::Time now);
  // Unavailable if the request must be sent again.
  absl::Status Deliver(Ledger::Lane lane, const QueryContext& context);

  absl::Status Commit();
  void Note(const std::function<void(RemoteTally&)>& change);
  void NoteAttempt(const absl::Status& status,
                   std::string RemoteTally::* error);

  const Sources sources_;
  RemoteTarget target_;
  Sender sender_;
  std::unique_ptr<Ledger> ledger_;  // Null after an error.

  Backoff backoff_;
  Backoff late_backoff_;
  absl::Duration retry_after_;
  absl::Time late_retry_ = absl::InfinitePast();
  absl::Time last_poll_ = absl::InfinitePast();
  absl::Time last_logged_ = absl::InfinitePast();
  std::vector<Ledger::GapId> due_gaps_;

  // Of AwaitsAgents().
  std::optional<absl::Time> start_;
  absl::Time last_progress_;
  uint64_t progress_ = 0;
  bool settled_ = false;

  mutable std::mutex mutex_;
  RemoteTally tally_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_REMOTE_WRITER_H_
