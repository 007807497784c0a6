// Conversions between Abseil's and Protobuf's time types.

#ifndef RDMASCOPE_COMMON_PROTO_TIME_H_
#define RDMASCOPE_COMMON_PROTO_TIME_H_

#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"

namespace rdmascope {

// The arguments must be finite.
google::protobuf::Timestamp ToProto(absl::Time time);
google::protobuf::Duration ToProto(absl::Duration duration);

absl::Time FromProto(const google::protobuf::Timestamp& time);
absl::Duration FromProto(const google::protobuf::Duration& duration);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_PROTO_TIME_H_
