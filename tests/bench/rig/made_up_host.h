// The hosts of the reference fleet, which docs/performance.md describes, and
// its variants.

#ifndef RDMASCOPE_TESTS_BENCH_RIG_MADE_UP_HOST_H_
#define RDMASCOPE_TESTS_BENCH_RIG_MADE_UP_HOST_H_

#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "rdmascope/v1/ingest.pb.h"

namespace rdmascope::bench {

inline constexpr int64_t kHourMs = 3'600'000;
inline constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

struct Shape {
  enum Cards { kEightMlx5, kThirtyTwoEfa } cards = kEightMlx5;
  int64_t interval_ms = 10'000;
  // Ticks and reads come up to a millisecond late, as a real agent's do.
  bool jitter = false;
  // Each device has one job's verbs objects too, with its process.
  bool jobs = false;
  // From then on, one host in `faulty_one_in` has a CNP storm and, with jobs,
  // another an AH leak.
  int64_t faults_from_ms = kNever;
  int faulty_one_in = 1000;
};

// Racks have different sizes, so that their ranking is no toss-up.
std::string RackOf(int host);
std::string NameOf(int host);

class MadeUpHost {
 public:
  // Its first batch has sequence `first`, and is of `start_ms`. Its counters
  // start above any that the same host has at an earlier sequence.
  MadeUpHost(const Shape& shape, int number, int64_t start_ms,
             uint64_t first = 1);

  v1::Schema Schema() const;

  int64_t next_ms() const { return next_ms_; }
  void Next(v1::Batch& batch);

  static int SamplesABatch(const Shape& shape);

 private:
  void AddJobs(v1::Batch& batch) const;

  const Shape& shape_;
  int number_;
  int64_t next_ms_;
  uint64_t sequence_;
  std::minstd_rand random_;
  std::vector<uint64_t> values_;
};

}  // namespace rdmascope::bench

#endif  // RDMASCOPE_TESTS_BENCH_RIG_MADE_UP_HOST_H_
