// Tokens whose holders can neither read nor alter them.

#ifndef RDMASCOPE_AGGREGATOR_SERVER_SEALED_TOKEN_H_
#define RDMASCOPE_AGGREGATOR_SERVER_SEALED_TOKEN_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace rdmascope {

// Safe in a URL, and different each time.
absl::StatusOr<std::string> Seal(absl::string_view secret,
                                 absl::string_view content);

// Nothing unless Seal() made it with this secret.
std::optional<std::string> Unseal(absl::string_view secret,
                                  absl::string_view token);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_SEALED_TOKEN_H_
