#ifndef RDMASCOPE_AGENT_SPOOL_ACCOUNT_H_
#define RDMASCOPE_AGENT_SPOOL_ACCOUNT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "agent/spool/segment.h"
#include "common/sequence_set.h"
#include "rdmascope/spool/v1/spool.pb.h"

namespace rdmascope {

// Which batches one aggregator is still owed, and which losses it has yet to
// hear of. A batch is settled once it is stored or lost.
class Account {
 public:
  // Beyond this, the oldest are joined into one that has only their times.
  static constexpr size_t kMaxLosses = 256;

  // The parts of `span` that are not settled, ascending.
  std::vector<SequenceSet::Range> Owed(const BatchSpan& span) const;
  uint64_t CountOwed(const BatchSpan& span) const;
  bool Owes(const Parcel& parcel) const;

  // Takes in what a response stores. A loss that turns out to be stored is
  // withdrawn.
  void Settle(const v1::ReportResponse& response);

  // Takes in a stream's first response, which overrules what the aggregator
  // said before: it may have been restored from a backup. But it also forgets
  // old runs, so one before a full list is left as it is. `runs` are those that
  // matter, oldest first. Returns whether anything changed.
  bool Restate(const v1::ReportResponse& greeting,
               std::span<const uint64_t> runs);

  // Records what is owed of `span` as lost. Returns how many batches that is.
  uint64_t Lose(v1::Loss::Cause cause, const BatchSpan& span);
  void AddLoss(const v1::Loss& loss);
  // The aggregator has heard of `loss`, which may have grown since.
  void Acknowledge(const v1::Loss& loss);
  const std::vector<v1::Loss>& losses() const { return losses_; }

  // Forgets all other runs, but not their losses.
  void KeepOnly(std::span<const uint64_t> runs);

  void Save(spool::v1::Account& saved) const;
  // Adds to what is known.
  void Load(const spool::v1::Account& saved);

 private:
  struct Run {
    SequenceSet settled;
    SequenceSet given_up;
  };

  void GiveUp(uint64_t run_id, uint64_t first, uint64_t last);
  void Withdraw(const v1::SequenceRange& range);
  void BoundLosses();

  std::map<uint64_t, Run> runs_;
  std::vector<v1::Loss> losses_;  // Oldest first.
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SPOOL_ACCOUNT_H_
