#include "aggregator/store/stored_batches.h"

#include <algorithm>
#include <span>
#include <utility>

#include "common/protocol.h"

namespace rdmascope {

void StoredBatches::Add(uint64_t run_id, SequenceSet::Range range) {
  const auto run = std::ranges::find(runs_, run_id, &Run::id);
  if (run != runs_.end()) {
    std::rotate(run, run + 1, runs_.end());
  } else {
    if (runs_.size() == kRunsRemembered) runs_.erase(runs_.begin());
    runs_.push_back({run_id});
  }
  SequenceSet& stored = runs_.back().stored;
  stored.Add(range.first, range.last);
  if (stored.ranges().size() <= kMaxRanges) return;
  SequenceSet latest;
  for (const auto& kept : std::span(stored.ranges()).last(kMaxRanges * 3 / 4)) {
    latest.Add(kept.first, kept.last);
  }
  stored = std::move(latest);
}

const SequenceSet& StoredBatches::Of(uint64_t run_id) const {
  static const auto& none = *new SequenceSet;
  const auto run = std::ranges::find(runs_, run_id, &Run::id);
  return run == runs_.end() ? none : run->stored;
}

std::vector<v1::SequenceRange> StoredBatches::Ranges() const {
  std::vector<v1::SequenceRange> ranges;
  for (const Run& run : runs_) {
    for (const SequenceSet::Range& stored : run.stored.ranges()) {
      v1::SequenceRange& range = ranges.emplace_back();
      range.set_run_id(run.id);
      range.set_first(stored.first);
      range.set_last(stored.last);
    }
  }
  return ranges;
}

}  // namespace rdmascope
