#ifndef RDMASCOPE_AGGREGATOR_CLI_COMMANDS_RESOURCES_H_
#define RDMASCOPE_AGGREGATOR_CLI_COMMANDS_RESOURCES_H_

#include <string>
#include <vector>

#include "aggregator/cli/output/answer.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope::cli {

// `by` is the request's group_by.
Table UsageTable(const v1::ListResourceUsageResponse& response,
                 const std::vector<std::string>& by);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_COMMANDS_RESOURCES_H_
