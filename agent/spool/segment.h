// A segment is consecutive batches of one run, with the schemas that they are
// read by. Nothing here does I/O.

#ifndef RDMASCOPE_AGENT_SPOOL_SEGMENT_H_
#define RDMASCOPE_AGENT_SPOOL_SEGMENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "agent/parcel.h"
#include "agent/spool/record.h"
#include "common/sequence_set.h"

namespace rdmascope {

// Consecutive batches of one run, and wall times that they lie within.
struct BatchSpan {
  static BatchSpan Of(const Parcel& parcel);

  bool empty() const { return first > last; }
  // Grows to cover `other`, unless that is of another run.
  void Include(const BatchSpan& other);

  uint64_t run_id = 0;
  uint64_t first = 1;
  uint64_t last = 0;
  int64_t first_unix_ms = 0;
  int64_t last_unix_ms = 0;
};

struct SegmentInfo {
  uint64_t number = 0;
  uint64_t bytes = 0;
  BatchSpan batches;
};

class SegmentWriter {
 public:
  explicit SegmentWriter(uint64_t number) : info_{.number = number} {}

  // Whether `parcel` comes right after those before.
  bool Continues(const Parcel& parcel) const;

  // The bytes to append for it.
  std::string Add(const Parcel& parcel);

  const SegmentInfo& info() const { return info_; }

 private:
  SegmentInfo info_;
  std::shared_ptr<const v1::Schema> schema_;
  uint16_t schema_number_ = 0;
  uint64_t next_schema_copy_ = 0;  // An offset.
};

// What the intact headers of a segment say that it has or had.
BatchSpan SpanOf(std::span<const SpoolRecord> records);

// Some of a segment's batches.
struct Page {
  std::vector<std::shared_ptr<const Parcel>> parcels;
  // Those that were wanted up to there, and cannot be read.
  std::vector<BatchSpan> damaged;
};

// Reads the `wanted` ones, ascending, of the batches `held` that were written
// to a segment, until they take `max_bytes` of memory. A batch of a host other
// than `host_id` counts as damaged.
Page ReadPage(absl::string_view bytes, const BatchSpan& held,
              std::span<const SequenceSet::Range> wanted,
              absl::string_view host_id, size_t max_bytes);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SPOOL_SEGMENT_H_
