#include "aggregator/ingest/pacer.h"

#include <algorithm>

namespace rdmascope {

void Pacer::NoteCommit(size_t requests, absl::Duration took) {
  // Neither one stall nor a step of the clock may set the pace for long.
  const absl::Duration cost = std::clamp(took / requests, absl::ZeroDuration(),
                                         4 * cost_ + absl::Milliseconds(1));
  cost_ += (cost - cost_) / 16;
}

absl::Duration Pacer::TakeTurn(absl::Time now, absl::Duration least) {
  const absl::Time turn = std::clamp(next_turn_, now, now + kLongestPause);
  next_turn_ = turn + 2 * cost_;
  return std::max(turn - now, least) *
         std::uniform_real_distribution(0.75, 1.25)(random_);
}

}  // namespace rdmascope
