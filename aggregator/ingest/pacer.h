#ifndef RDMASCOPE_AGGREGATOR_INGEST_PACER_H_
#define RDMASCOPE_AGGREGATOR_INGEST_PACER_H_

#include <cstddef>
#include <random>

#include "absl/time/time.h"

namespace rdmascope {

// Hands out turns to send a backlog, spaced so that backlogs take about half of
// the committer's time however many agents have one. Not thread-safe.
class Pacer {
 public:
  // Before jitter.
  static constexpr absl::Duration kLongestPause = absl::Minutes(5);

  // A commit of this many requests with a backlog took this long.
  void NoteCommit(size_t requests, absl::Duration took);

  // How long to wait for the next free turn, but at least `least`, give or take
  // a quarter.
  absl::Duration TakeTurn(absl::Time now, absl::Duration least = {});

 private:
  // Of one request. Too low a first guess would give a whole fleet its turns
  // before any was measured.
  absl::Duration cost_ = absl::Milliseconds(15);
  absl::Time next_turn_ = absl::InfinitePast();
  std::minstd_rand random_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INGEST_PACER_H_
