// Was it the network? incident.proto has the contract.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_DIAGNOSE_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_DIAGNOSE_H_

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "aggregator/query/request.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

class IncidentLog;
class Rules;

// What the detectors have found, and can find.
struct Detection {
  static Detection By(const Rules& rules, const IncidentLog& log);

  const IncidentLog& log;
  // The kinds that are faults of the network.
  std::set<std::string> network_kinds;
  // Those of them that the rules switch off.
  std::vector<std::string> disabled_kinds;
  // The incidents, whole, that the rules open on the stored history of a
  // window. The log alone cannot show that there was no fault: what came late,
  // or while the aggregator was down, opened nothing.
  std::function<absl::StatusOr<std::vector<v1::Incident>>(const QueryContext&,
                                                          Window)>
      backtest;
};

absl::StatusOr<v1::DiagnoseResponse> Diagnose(
    const QueryContext& context, const Detection& detection,
    const v1::DiagnoseRequest& request);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_DIAGNOSE_H_
