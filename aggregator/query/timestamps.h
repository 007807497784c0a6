#ifndef RDMASCOPE_AGGREGATOR_QUERY_TIMESTAMPS_H_
#define RDMASCOPE_AGGREGATOR_QUERY_TIMESTAMPS_H_

#include "aggregator/store/history.h"
#include "common/proto_time.h"

namespace rdmascope {

// The inverse of ToTimestamp().
inline UnixMs ToUnixMs(const google::protobuf::Timestamp& time) {
  return absl::ToUnixMillis(FromProto(time));
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_TIMESTAMPS_H_
