#ifndef RDMASCOPE_AGGREGATOR_CLI_USAGE_HELP_H_
#define RDMASCOPE_AGGREGATOR_CLI_USAGE_HELP_H_

#include "absl/status/statusor.h"
#include "aggregator/cli/output/answer.h"
#include "aggregator/cli/usage/arguments.h"

namespace rdmascope::cli {

// For the command that was named, for all that start with the word that was,
// or else for the program.
absl::StatusOr<Answer> Help(const Grammar& grammar, const Arguments& arguments);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_USAGE_HELP_H_
