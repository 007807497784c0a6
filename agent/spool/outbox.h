#ifndef RDMASCOPE_AGENT_SPOOL_OUTBOX_H_
#define RDMASCOPE_AGENT_SPOOL_OUTBOX_H_

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/repeats.h"
#include "agent/spool/account.h"
#include "agent/spool/recovery.h"
#include "agent/spool/segment.h"

namespace rdmascope {

// What one request carries: batches of one schema, or losses.
struct Load {
  bool empty() const { return parcels.empty() && losses.empty(); }

  std::vector<std::shared_ptr<const Parcel>> parcels;
  bool backlog = false;
  std::vector<v1::Loss> losses;
};

// Where a host's batches are, in memory or in the spool's segments, and what
// each aggregator gets next. The tick, the links and the spool's thread meet
// here. It does no I/O, so none of them ever waits for another's. Thread-safe.
//
// Aggregators are numbered in the order of their addresses. Sizes are of
// memory, which is more than a batch takes on the wire.
class Outbox {
 public:
  using Clock = std::chrono::steady_clock;

  // Batches that an aggregator needs from a segment.
  struct Want {
    size_t aggregator;
    SegmentInfo segment;
    std::vector<SequenceSet::Range> batches;
  };

  // The oldest batches are dropped once `max_bytes` of them are only in memory.
  Outbox(const std::vector<std::string>& addresses, size_t max_bytes,
         bool spooled);

  // For the tick.

  void Add(Parcel parcel);
  // Both return false at the deadline.
  bool WaitForRoom(Clock::time_point deadline);
  bool WaitUntilDelivered(Clock::time_point deadline);
  uint64_t CountOwed(size_t aggregator) const;
  bool HasUntoldLosses(size_t aggregator) const;
  // Dropped or refused so far, summed over aggregators.
  uint64_t lost_batches() const;

  // For the links. Each has at most one load on its way.

  // That of the latest batch. Null before the first.
  std::shared_ptr<const v1::Schema> newest_schema() const;
  // Takes in a stream's first response. After an outage, only the latest batch
  // and those that follow are live, and the others become the backlog.
  void Greet(size_t aggregator, const v1::ReportResponse& greeting,
             bool after_outage);
  // Live batches, else losses, else the backlog. A load is offered until it is
  // settled. If it is empty, Wait() and ask again.
  Load Next(size_t aggregator, size_t max_bytes, bool with_backlog);
  // What `response` refuses becomes a loss, at the times that `load` has for
  // it.
  void Settle(size_t aggregator, const v1::ReportResponse& response,
              const Load& load = {});
  // Whether all batches of `load` are settled. If so, its losses count as told.
  bool Conclude(size_t aggregator, const Load& load);
  // For a load that can never be delivered.
  void GiveUp(size_t aggregator, const Load& load, absl::string_view why);
  // Makes a live load part of the backlog.
  void Demote(size_t aggregator, const Load& load);
  // Lets other segments go before the one being sent.
  void Postpone(size_t aggregator);
  // Returns once there may be a load, or Wake() was called since it last did.
  void Wait(size_t aggregator, Clock::time_point deadline);
  void Wake(size_t aggregator);

  // For the spool's thread.

  void Adopt(const Recovered& recovered);
  // The oldest batch that has yet to be written, or null.
  std::shared_ptr<const Parcel> NextToWrite() const;
  // `segment` is the newest, and now ends with `parcel`.
  void Written(const Parcel& parcel, const SegmentInfo& segment);
  std::vector<SegmentInfo> segments() const;
  // The oldest segment is gone.
  void DropSegment();
  // Whether no aggregator is owed any of them.
  bool Delivered(const BatchSpan& batches) const;
  std::vector<Want> Wants() const;
  // Answers a want. Without a page, other segments go first.
  void Supply(const Want& want, std::optional<Page> page);
  // Whether Save() has losses or a greeting to add since it was last called.
  bool HasNews() const;
  void Save(spool::v1::Index& index);
  // As Wait() and Wake().
  void WaitForDiskWork(Clock::time_point deadline);
  void WakeSpool();

 private:
  struct Held {
    std::shared_ptr<const Parcel> parcel;
    size_t bytes = 0;
    // The oldest batch of a schema pays for it.
    size_t schema_bytes = 0;
    bool on_disk = false;
  };
  struct Recipient {
    std::string address;
    Account account;
    std::optional<v1::ReportResponse> greeting;
    // Positions in memory. All before the backlog's is settled, and so is all
    // from the backlog's end to the live one.
    uint64_t backlog_from = 0;
    uint64_t backlog_end = 0;
    uint64_t live_from = 0;
    // The search for owed segments starts at this number, and wraps around.
    uint64_t segment_from = 0;
    std::optional<Want> want;
    std::deque<std::shared_ptr<const Parcel>> page;
    bool woken = false;
    Repeats repeats;
  };

  // All of these need mutex_ held.
  uint64_t end_position() const { return first_position_ + memory_.size(); }
  std::vector<uint64_t> Runs() const;
  uint64_t CountOwed(const Recipient& recipient) const;
  bool IsDelivered(const BatchSpan& batches) const;
  void Restate(Recipient& recipient);
  Load FromMemory(const Account& account, uint64_t& from, uint64_t end,
                  size_t max_bytes) const;
  Load FromDisk(size_t aggregator, size_t max_bytes);
  void TrimMemory();
  void Lose(Recipient& recipient, v1::Loss::Cause cause, const BatchSpan& span,
            absl::string_view why);
  void WakeAll();

  const size_t max_bytes_;
  const bool spooled_;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::vector<Recipient> recipients_;
  std::shared_ptr<const v1::Schema> newest_schema_;
  // A batch's position counts those added before it.
  std::deque<Held> memory_;
  uint64_t first_position_ = 0;
  uint64_t write_position_ = 0;
  size_t memory_bytes_ = 0;
  std::deque<SegmentInfo> segments_;  // Oldest first.
  uint64_t lost_batches_ = 0;
  bool has_news_ = false;
  bool spool_woken_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SPOOL_OUTBOX_H_
