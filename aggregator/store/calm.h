// Most of a fleet has no storm and no leak. The store notes for how long each
// host has had no sign of either, so that a search need not read its history.

#ifndef RDMASCOPE_AGGREGATOR_STORE_CALM_H_
#define RDMASCOPE_AGGREGATOR_STORE_CALM_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "aggregator/store/time_range.h"
#include "common/catalog/catalog.h"
#include "rdmascope/v1/ingest.pb.h"

namespace rdmascope {

// Throughout either spell, the host's batches came in order, with its present
// inventory and no gap or farewell. A spell lasts until a reading is overdue.
struct Calm {
  static constexpr double kCnpRate = 6000;
  static constexpr uint64_t kSpread = 10;

  // The host's ports of one cohort that have each signal.
  struct CnpPorts {
    std::string cohort;
    uint32_t sending = 0;
    uint32_t receiving = 0;
  };

  // Each batch had the same counters of CNPs, which did not fall, saturate or
  // reach kCnpRate a second.
  TimeRange cnps;
  std::shared_ptr<const std::vector<CnpPorts>> cnp_ports;

  // Censuses of all of kLeakTypes came on time, any two counts of one job's
  // holding differed by less than kSpread, and no AH was refused.
  TimeRange holdings;
  // Whether AH calls were counted all through that spell. Else they never were.
  bool traces_ahs = false;
};

// What a layout has to say about calm.
struct CalmCues {
  enum Kind : uint8_t { kOther, kCensus, kHoldings, kAhCalls, kAhErrors };

  struct Cnps {
    int position;
    bool sent;  // Else received.
  };

  // `counters` are the layout's.
  static CalmCues Of(const v1::Layout& layout,
                     std::span<const CounterInfo> counters);

  Kind kind = kOther;
  std::vector<Cnps> cnps;
  // For kHoldings: the positions of the counts that may leak.
  std::vector<int> holdings;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_CALM_H_
