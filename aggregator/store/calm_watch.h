#ifndef RDMASCOPE_AGGREGATOR_STORE_CALM_WATCH_H_
#define RDMASCOPE_AGGREGATOR_STORE_CALM_WATCH_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "aggregator/store/calm.h"
#include "aggregator/store/host_schema.h"

namespace rdmascope {

// Keeps one host's Calm up to date. Whatever it is unsure of ends a spell,
// which costs a search only time. Nothing of it is stored.
class CalmWatch {
 public:
  // Takes each batch that is stored, with the host's life before it.
  void Note(const HostSchema& schema, const v1::Batch& batch, HostLife& life);

 private:
  struct CnpCounter {
    std::shared_ptr<const Track> track;
    CalmCues::Cnps cue;
    int64_t monotonic_us;
    uint64_t value;

    const CounterInfo& info() const {
      return track->meanings->by_position[cue.position];
    }
  };

  struct Bounds {
    uint64_t lowest;
    uint64_t highest;
  };

  // Of sets that are either read on time or not at all.
  class Rhythm {
   public:
    // Takes each batch, with the longest wait for the next such set, or 0 if it
    // has none. False if they began, stopped or came late.
    bool Keeps(UnixMs time, int64_t max_gap_ms);
    // When the next is overdue, or 0 if they are not read.
    UnixMs due() const { return due_; }

   private:
    UnixMs due_ = 0;
  };

  // These two take a set, and return whether the spell goes on.
  bool TakeCnps(const std::shared_ptr<const Track>& track, int64_t monotonic_us,
                std::span<const uint64_t> values);
  bool TakeHoldings(const Track& track, std::span<const uint64_t> values);

  // Null if a port's rate is not simply that of one counter.
  std::shared_ptr<const std::vector<Calm::CnpPorts>> CountPorts() const;

  // In the order of the last batch.
  std::vector<CnpCounter> cnps_;
  // How many of them this batch has had, and whether it has others.
  size_t cnps_taken_ = 0;
  bool cnps_differ_ = false;
  // By a hash of the device, owner and counter. Two that are taken for one only
  // make the bounds wider.
  absl::flat_hash_map<size_t, Bounds> holdings_;
  size_t most_holdings_ = 0;  // In one batch.
  Rhythm censuses_;
  Rhythm ah_calls_;
  bool begun_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_CALM_WATCH_H_
