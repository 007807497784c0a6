#include "agent/spool/account.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/protocol.h"

namespace rdmascope {
namespace {

using Ranges = google::protobuf::RepeatedPtrField<v1::SequenceRange>;

// To forget that batches were given up only has them offered again.
constexpr size_t kMaxGivenUpRanges = 256;

void SaveRanges(uint64_t run_id, const SequenceSet& set, Ranges& out) {
  for (const SequenceSet::Range& range : set.ranges()) {
    v1::SequenceRange& saved = *out.Add();
    saved.set_run_id(run_id);
    saved.set_first(range.first);
    saved.set_last(range.last);
  }
}

void IncludeTimes(const v1::Loss& other, v1::Loss& loss) {
  loss.set_first_unix_ms(std::min(loss.first_unix_ms(), other.first_unix_ms()));
  loss.set_last_unix_ms(std::max(loss.last_unix_ms(), other.last_unix_ms()));
}

bool Follows(const v1::Loss& earlier, const v1::Loss& later) {
  return earlier.cause() == later.cause() && earlier.has_batches() &&
         earlier.batches().run_id() == later.batches().run_id() &&
         earlier.batches().last() + 1 == later.batches().first();
}

}  // namespace

std::vector<SequenceSet::Range> Account::Owed(const BatchSpan& span) const {
  std::vector<SequenceSet::Range> owed;
  if (span.empty()) return owed;
  uint64_t next = span.first;
  if (const auto run = runs_.find(span.run_id); run != runs_.end()) {
    for (const SequenceSet::Range& settled : run->second.settled.ranges()) {
      if (settled.last < next) continue;
      if (settled.first > span.last) break;
      if (settled.first > next) owed.push_back({next, settled.first - 1});
      if (settled.last >= span.last) return owed;
      next = settled.last + 1;
    }
  }
  owed.push_back({next, span.last});
  return owed;
}

uint64_t Account::CountOwed(const BatchSpan& span) const {
  uint64_t count = 0;
  for (const SequenceSet::Range& range : Owed(span))
    count += range.last - range.first + 1;
  return count;
}

bool Account::Owes(const Parcel& parcel) const {
  const auto run = runs_.find(parcel.schema->run_id());
  return run == runs_.end() ||
         !run->second.settled.Contains(parcel.batch.sequence());
}

void Account::Settle(const v1::ReportResponse& response) {
  for (const v1::SequenceRange& range : response.stored()) {
    runs_[range.run_id()].settled.Add(range.first(), range.last());
    Withdraw(range);
  }
}

bool Account::Restate(const v1::ReportResponse& greeting,
                      std::span<const uint64_t> runs) {
  std::set<uint64_t> listed;
  for (const v1::SequenceRange& range : greeting.stored())
    listed.insert(range.run_id());
  std::map<uint64_t, SequenceSet> before;
  bool later_is_listed = false;
  for (auto id = runs.rbegin(); id != runs.rend(); ++id) {
    const bool is_listed = listed.contains(*id);
    if (later_is_listed && !is_listed && listed.size() >= kRunsRemembered)
      continue;
    later_is_listed = is_listed;
    Run& run = runs_[*id];
    before.emplace(*id, std::exchange(run.settled, run.given_up));
  }
  Settle(greeting);
  return std::ranges::any_of(before, [&](const auto& run) {
    return run.second.ranges() != runs_[run.first].settled.ranges();
  });
}

uint64_t Account::Lose(v1::Loss::Cause cause, const BatchSpan& span) {
  const uint64_t count = CountOwed(span);
  for (const SequenceSet::Range& range : Owed(span)) {
    GiveUp(span.run_id, range.first, range.last);
    v1::Loss loss;
    loss.set_cause(cause);
    loss.mutable_batches()->set_run_id(span.run_id);
    loss.mutable_batches()->set_first(range.first);
    loss.mutable_batches()->set_last(range.last);
    loss.set_first_unix_ms(span.first_unix_ms);
    loss.set_last_unix_ms(span.last_unix_ms);
    AddLoss(loss);
  }
  return count;
}

void Account::AddLoss(const v1::Loss& loss) {
  const auto earlier = std::ranges::find_if(
      losses_, [&](const v1::Loss& known) { return Follows(known, loss); });
  if (earlier != losses_.end()) {
    earlier->mutable_batches()->set_last(loss.batches().last());
    IncludeTimes(loss, *earlier);
    return;
  }
  losses_.push_back(loss);
  BoundLosses();
}

void Account::Acknowledge(const v1::Loss& loss) {
  if (loss.has_batches()) return Withdraw(loss.batches());
  std::erase_if(losses_, [&](const v1::Loss& known) {
    return !known.has_batches() &&
           known.first_unix_ms() == loss.first_unix_ms() &&
           known.last_unix_ms() == loss.last_unix_ms();
  });
}

void Account::KeepOnly(std::span<const uint64_t> runs) {
  const std::set<uint64_t> kept(runs.begin(), runs.end());
  std::erase_if(runs_,
                [&](const auto& run) { return !kept.contains(run.first); });
}

void Account::Save(spool::v1::Account& saved) const {
  for (const auto& [id, run] : runs_) {
    SaveRanges(id, run.settled, *saved.mutable_settled());
    SaveRanges(id, run.given_up, *saved.mutable_given_up());
  }
  saved.mutable_losses()->Add(losses_.begin(), losses_.end());
}

void Account::Load(const spool::v1::Account& saved) {
  for (const v1::SequenceRange& range : saved.settled())
    runs_[range.run_id()].settled.Add(range.first(), range.last());
  for (const v1::SequenceRange& range : saved.given_up())
    GiveUp(range.run_id(), range.first(), range.last());
  for (const v1::Loss& loss : saved.losses()) AddLoss(loss);
}

void Account::GiveUp(uint64_t run_id, uint64_t first, uint64_t last) {
  Run& run = runs_[run_id];
  run.settled.Add(first, last);
  if (run.given_up.ranges().size() >= kMaxGivenUpRanges) run.given_up = {};
  run.given_up.Add(first, last);
}

void Account::Withdraw(const v1::SequenceRange& range) {
  const auto overlaps = [&](const v1::Loss& loss) {
    return loss.has_batches() && loss.batches().run_id() == range.run_id() &&
           loss.batches().first() <= range.last() &&
           range.first() <= loss.batches().last();
  };
  if (range.first() > range.last() || std::ranges::none_of(losses_, overlaps))
    return;
  for (const v1::Loss& loss : std::exchange(losses_, {})) {
    if (!overlaps(loss)) {
      losses_.push_back(loss);
      continue;
    }
    if (loss.batches().first() < range.first())
      losses_.emplace_back(loss).mutable_batches()->set_last(range.first() - 1);
    if (loss.batches().last() > range.last())
      losses_.emplace_back(loss).mutable_batches()->set_first(range.last() + 1);
  }
  BoundLosses();
}

void Account::BoundLosses() {
  while (losses_.size() > kMaxLosses) {
    losses_[0].clear_batches();
    IncludeTimes(losses_[1], losses_[0]);
    losses_.erase(losses_.begin() + 1);
  }
}

}  // namespace rdmascope
