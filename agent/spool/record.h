// The checksummed records that every file of a spool is made of. docs/spool.md
// gives the bytes.

#ifndef RDMASCOPE_AGENT_SPOOL_RECORD_H_
#define RDMASCOPE_AGENT_SPOOL_RECORD_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "google/protobuf/message_lite.h"

namespace rdmascope {

inline constexpr uint8_t kSpoolVersion = 1;

// Neither a file nor a message in it is larger.
inline constexpr size_t kMaxSpoolFileBytes = size_t{12} << 20;

enum class RecordType : uint8_t { kSchema = 1, kBatch = 2, kIndex = 3 };

struct RecordHeader {
  uint8_t version = kSpoolVersion;
  RecordType type;
  // Tells apart the schemas of one segment.
  uint16_t schema = 0;
  uint64_t run_id = 0;
  // Of a batch, or of the batch that a schema was written with.
  uint64_t sequence = 0;
  int64_t unix_ms = 0;
};

// A view of a record whose header is intact.
struct SpoolRecord {
  // False if the payload is damaged.
  [[nodiscard]] bool Parse(google::protobuf::MessageLite& message) const;

  RecordHeader header;
  absl::string_view payload;  // Empty if it is damaged.
  size_t end = 0;             // The offset after what is intact of it.
};

void AppendRecord(const RecordHeader& header,
                  const google::protobuf::MessageLite& message,
                  std::string& out);

// The records among `bytes`, whatever lies between them.
std::vector<SpoolRecord> FindRecords(absl::string_view bytes);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SPOOL_RECORD_H_
