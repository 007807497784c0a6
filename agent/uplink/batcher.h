#ifndef RDMASCOPE_AGENT_UPLINK_BATCHER_H_
#define RDMASCOPE_AGENT_UPLINK_BATCHER_H_

#include <cstdint>
#include <memory>

#include "absl/time/time.h"
#include "agent/parcel.h"
#include "agent/snapshot.h"

namespace rdmascope {

// Random, and not 0.
uint64_t NewRunId();

// Turns the snapshots of one run into numbered batches. Not thread-safe.
class Batcher {
 public:
  // `census_interval` is how often a device's snapshot has its resources.
  Batcher(v1::Host host, uint64_t run_id, absl::Duration census_interval);
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  ~Batcher();

  // For the schemas of later batches.
  void set_state_id(uint64_t state_id);

  // Every name in the result is as CleanName() leaves it.
  Parcel Pack(const Snapshot& snapshot);

  // The last batch of the run. It has no readings.
  Parcel PackFarewell(v1::Farewell farewell, absl::Time time,
                      absl::Duration monotonic_time);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_BATCHER_H_
