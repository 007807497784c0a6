#ifndef RDMASCOPE_AGGREGATOR_STORE_STORED_BATCHES_H_
#define RDMASCOPE_AGGREGATOR_STORE_STORED_BATCHES_H_

#include <cstdint>
#include <vector>

#include "common/sequence_set.h"
#include "rdmascope/v1/ingest.pb.h"

namespace rdmascope {

// Which batches of one host are stored, in bounded space. A batch that was
// forgotten would be stored again, but not counted again: queries skip a
// reading whose monotonic time they have passed.
class StoredBatches {
 public:
  // Of one run.
  static constexpr size_t kMaxRanges = 128;

  void Add(uint64_t run_id, SequenceSet::Range range);

  // Empty for a run that is unknown.
  const SequenceSet& Of(uint64_t run_id) const;

  // Least recently heard run first.
  std::vector<v1::SequenceRange> Ranges() const;

 private:
  struct Run {
    uint64_t id;
    SequenceSet stored;
  };

  std::vector<Run> runs_;  // Least recently heard first.
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_STORED_BATCHES_H_
