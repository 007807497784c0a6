// The series that are the cell's own, and no host's.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_FINDINGS_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_FINDINGS_H_

#include "absl/status/statusor.h"
#include "aggregator/export/remote/reading.h"

namespace rdmascope {

class IncidentLog;

// That the cell is there, and its incidents and their findings.
absl::StatusOr<WindowReading> ReadFindings(const IncidentLog& log,
                                           Window window);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_FINDINGS_H_
