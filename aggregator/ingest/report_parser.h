#ifndef RDMASCOPE_AGGREGATOR_INGEST_REPORT_PARSER_H_
#define RDMASCOPE_AGGREGATOR_INGEST_REPORT_PARSER_H_

#include <string>

#include "absl/status/statusor.h"
#include "rdmascope/v1/ingest.pb.h"

namespace rdmascope {

// The request in `bytes`, or InvalidArgument. Text with control characters, or
// that is not UTF-8, comes out as CleanName() makes it: Protobuf alone would
// refuse the whole request for one process's name.
absl::StatusOr<v1::ReportRequest> ParseReport(const std::string& bytes);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_INGEST_REPORT_PARSER_H_
