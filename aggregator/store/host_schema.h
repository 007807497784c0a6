#ifndef RDMASCOPE_AGGREGATOR_STORE_HOST_SCHEMA_H_
#define RDMASCOPE_AGGREGATOR_STORE_HOST_SCHEMA_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/store/history.h"

namespace rdmascope {

class Interner;

// Far from any real clock, and from overflow.
inline constexpr UnixMs kMaxUnixMs = int64_t{1} << 50;

// An agent's schema, checked and resolved once so that a batch needs no lookup
// by name. Immutable once shared.
struct HostSchema {
  // InvalidArgument names the field that breaks the rules of ingest.proto.
  static absl::StatusOr<std::shared_ptr<HostSchema>> Make(
      const v1::Schema& schema, Interner& interner);

  // Whether `batch` fits this schema. InvalidArgument says why not.
  absl::Status Check(const v1::Batch& batch) const;

  const std::string& host_id() const { return inventory->host->id(); }

  uint64_t run_id = 0;
  uint64_t state_id = 0;
  std::shared_ptr<const Inventory> inventory;
  // One for each of Schema.sets.
  std::vector<std::shared_ptr<const Track>> tracks;
  // The message as it came, for the journal.
  std::string bytes;
  // If it is over a limit: which, and the sets whose readings are left out.
  std::string excess;
  std::vector<bool> left_out;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_HOST_SCHEMA_H_
