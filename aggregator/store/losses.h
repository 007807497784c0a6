// The batches of one host that its agent gave up. None is counted twice, and
// none that is stored.

#ifndef RDMASCOPE_AGGREGATOR_STORE_LOSSES_H_
#define RDMASCOPE_AGGREGATOR_STORE_LOSSES_H_

#include <cstdint>

#include "aggregator/store/history.h"
#include "common/sequence_set.h"

namespace rdmascope {

using Losses = google::protobuf::RepeatedPtrField<store::v1::Loss>;

// Past this many, the oldest are joined, which keeps their count.
inline constexpr int kMaxLosses = 256;

// 0 if unknown.
uint64_t CountOf(const store::v1::Loss& loss);

// Adds what `loss` says anew, less the batches in `stored`, which are of its
// run. Returns whether there was any.
bool AddLoss(const store::v1::Loss& loss, const SequenceSet& stored,
             Losses& losses);

// Takes out batches that are stored after all.
void RemoveFromLosses(uint64_t run_id, SequenceSet::Range stored,
                      Losses& losses);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_LOSSES_H_
