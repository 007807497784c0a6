// Lengths of time and sizes as operators write them.

#ifndef RDMASCOPE_COMMON_CONFIG_QUANTITIES_H_
#define RDMASCOPE_COMMON_CONFIG_QUANTITIES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace rdmascope {

// "30d", or any of Abseil's forms, such as "36h". Positive and finite.
absl::StatusOr<absl::Duration> ParseLength(absl::string_view text);

// "0", "500MB", "1.5GiB" or "50G", where a bare G is GB.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_CONFIG_QUANTITIES_H_
