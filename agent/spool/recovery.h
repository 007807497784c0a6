// The files of a spool, and what an agent makes of those that it finds.

#ifndef RDMASCOPE_AGENT_SPOOL_RECOVERY_H_
#define RDMASCOPE_AGENT_SPOOL_RECOVERY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/spool/disk.h"
#include "agent/spool/segment.h"
#include "rdmascope/spool/v1/spool.pb.h"

namespace rdmascope {

// A spool that names another is a copy, as in a clone of a disk image.
struct SpoolOwner {
  std::string host_id;
  std::string machine_id;  // Empty if unknown.
};

struct Recovered {
  uint64_t state_id = 0;  // 0 if there is none yet.
  std::vector<SegmentInfo> segments;
  std::vector<spool::v1::Account> accounts;
  // Of a later version's spool: its batches or, if its index is unreadable,
  // their time.
  std::vector<BatchSpan> set_aside;
  std::optional<v1::Loss> set_aside_time;
};

std::string SegmentPath(const std::string& folder, uint64_t number);
std::string IndexPath(const std::string& folder);

// The bytes of an index file, and the reverse. Nothing if it is damaged.
std::string EncodeIndex(const spool::v1::Index& index);
std::optional<spool::v1::Index> DecodeIndex(absl::string_view bytes);

void SaveSegment(const SegmentInfo& segment, spool::v1::Segment& saved);

// Finds what `folder` holds. It reads only the segments that the index does not
// account for. A spool of a later version or of another owner is renamed, and
// an empty folder takes its place.
absl::StatusOr<Recovered> RecoverSpool(Disk& disk, const std::string& folder,
                                       const SpoolOwner& owner);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SPOOL_RECOVERY_H_
