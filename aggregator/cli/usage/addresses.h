#ifndef RDMASCOPE_AGGREGATOR_CLI_USAGE_ADDRESSES_H_
#define RDMASCOPE_AGGREGATOR_CLI_USAGE_ADDRESSES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace rdmascope::cli {

// The aggregators in `list`, each once. Only no list at all means the default:
// a blank one is an error, as an unset shell variable must not pick the target.
absl::StatusOr<std::vector<std::string>> ParseAddresses(
    const std::optional<std::string>& list);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_USAGE_ADDRESSES_H_
