#include "aggregator/store/losses.h"

#include <algorithm>
#include <limits>

namespace rdmascope {
namespace {

using store::v1::Loss;

// Losses that adjoin become one while they span no more than this, so that an
// answer about an hour does not count those of a day.
constexpr int64_t kJoinWithinMs = 15 * 60'000;

void Widen(const Loss& other, Loss& loss) {
  loss.set_first_unix_ms(std::min(loss.first_unix_ms(), other.first_unix_ms()));
  loss.set_last_unix_ms(std::max(loss.last_unix_ms(), other.last_unix_ms()));
}

bool TryJoin(const Loss& next, Loss& loss) {
  if (!loss.has_batches() || !next.has_batches() ||
      loss.cause() != next.cause() ||
      loss.batches().run_id() != next.batches().run_id() ||
      loss.batches().last() + 1 != next.batches().first() ||
      next.last_unix_ms() - loss.first_unix_ms() > kJoinWithinMs) {
    return false;
  }
  loss.mutable_batches()->set_last(next.batches().last());
  Widen(next, loss);
  return true;
}

void KeepBounded(Losses& losses) {
  const int excess = losses.size() - kMaxLosses;
  if (excess <= 0) return;
  std::stable_sort(losses.pointer_begin(), losses.pointer_end(),
                   [](const Loss* a, const Loss* b) {
                     return a->first_unix_ms() < b->first_unix_ms();
                   });
  Loss& oldest = losses[0];
  uint64_t count = CountOf(oldest);
  for (int i = 1; i <= excess; ++i) {
    count += std::min(CountOf(losses[i]),
                      std::numeric_limits<uint64_t>::max() - count);
    Widen(losses[i], oldest);
    if (losses[i].cause() != oldest.cause()) oldest.clear_cause();
  }
  oldest.clear_batches();
  oldest.set_count(count);
  losses.DeleteSubrange(1, excess);
}

void Cut(uint64_t run_id, SequenceSet::Range cut, Losses& losses) {
  for (int i = losses.size(); i-- > 0;) {
    const v1::SequenceRange& lost = losses[i].batches();
    if (lost.run_id() != run_id || lost.last() < cut.first ||
        cut.last < lost.first()) {
      continue;
    }
    if (cut.last < lost.last()) {
      Loss after = losses[i];
      after.mutable_batches()->set_first(cut.last + 1);
      losses.Add(std::move(after));
    }
    if (lost.first() < cut.first) {
      losses[i].mutable_batches()->set_last(cut.first - 1);
    } else {
      losses.DeleteSubrange(i, 1);
    }
  }
}

// Whether `loss` adds nothing to `known`, going by their times alone.
bool Repeats(const Loss& loss, const Loss& known) {
  const bool were_joined = known.count() > 0;
  return !known.has_batches() &&
         (were_joined ||
          (!loss.has_batches() && loss.cause() == known.cause())) &&
         known.first_unix_ms() <= loss.first_unix_ms() &&
         loss.last_unix_ms() <= known.last_unix_ms();
}

}  // namespace

uint64_t CountOf(const Loss& loss) {
  return loss.has_batches() ? loss.batches().last() - loss.batches().first() + 1
                            : loss.count();
}

bool AddLoss(const Loss& loss, const SequenceSet& stored, Losses& losses) {
  Losses news;
  *news.Add() = loss;
  const uint64_t run_id = loss.batches().run_id();
  for (const Loss& known : losses) {
    if (Repeats(loss, known)) return false;
    if (known.has_batches() && known.batches().run_id() == run_id) {
      Cut(run_id, {known.batches().first(), known.batches().last()}, news);
    }
  }
  for (const SequenceSet::Range& range : stored.ranges()) {
    Cut(run_id, range, news);
  }
  for (const Loss& part : news) {
    if (losses.empty() || !TryJoin(part, *losses.rbegin())) {
      *losses.Add() = part;
    }
  }
  KeepBounded(losses);
  return !news.empty();
}

void RemoveFromLosses(uint64_t run_id, SequenceSet::Range stored,
                      Losses& losses) {
  Cut(run_id, stored, losses);
  KeepBounded(losses);
}

}  // namespace rdmascope
