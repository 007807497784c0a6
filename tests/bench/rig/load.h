#ifndef RDMASCOPE_TESTS_BENCH_RIG_LOAD_H_
#define RDMASCOPE_TESTS_BENCH_RIG_LOAD_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "tests/bench/rig/bench_aggregator.h"
#include "tests/bench/rig/made_up_host.h"

namespace rdmascope::bench {

struct LoadOptions {
  // The time of a host's first tick. Its last one's jitter stays before the
  // end.
  int64_t StartOf(int host) const {
    return start_ms + host * (shape.interval_ms - 2) / hosts;
  }

  Shape shape;
  int hosts = 0;
  // Ticks are spread over each interval from the first of these to the second,
  // and each is sent as soon as it is due and the one before is acknowledged.
  int64_t start_ms = 0;
  int64_t end_ms = kNever;
  // Of those that are due.
  int batches_a_request = 1;
  // Each host has this much from before the start, sent as it is paced.
  int64_t backlog_ms = 0;
  // The default is about 256 KiB, as an agent sends.
  int backlog_batches_a_request = 400;
};

struct LoadTally {
  uint64_t batches_stored = 0;
  uint64_t backlog_stored = 0;
  uint64_t backlog_requests_sent_back = 0;
  uint64_t streams_ended = 0;
  // From a tick to its acknowledgement.
  std::vector<double> waits_ms;
};

// Made-up hosts that speak as agents do, each on its own connection: one
// request at a time, live batches first, and again after a failure. They run
// on the caller's thread.
class Load {
 public:
  Load(BenchAggregator& aggregator, const LoadOptions& options);
  ~Load();

  // Asks `done` some 50 times a second.
  void RunUntil(const std::function<bool()>& done);
  void RunFor(int64_t ms);

  // Whether all are connected, and have no tick older than `age_ms` waiting.
  bool IsUpToDate(int64_t age_ms = 0) const;

  bool HasBacklog() const;

  // The oldest host says goodbye at its next tick, and a new one joins.
  void ReplaceAHost();

  // Since the last call.
  LoadTally TakeTally();

 private:
  class Agent;
  struct Shared;

  std::unique_ptr<Shared> shared_;
  std::vector<std::unique_ptr<Agent>> agents_;
  size_t departed_ = 0;
};

}  // namespace rdmascope::bench

#endif  // RDMASCOPE_TESTS_BENCH_RIG_LOAD_H_
