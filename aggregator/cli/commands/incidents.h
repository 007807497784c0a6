#ifndef RDMASCOPE_AGGREGATOR_CLI_COMMANDS_INCIDENTS_H_
#define RDMASCOPE_AGGREGATOR_CLI_COMMANDS_INCIDENTS_H_

#include "absl/time/time.h"
#include "aggregator/cli/output/answer.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope::cli {

using Incidents = google::protobuf::RepeatedPtrField<v1::Incident>;

Table IncidentTable(const Incidents& incidents, absl::Time now);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_COMMANDS_INCIDENTS_H_
