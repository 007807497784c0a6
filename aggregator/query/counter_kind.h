#ifndef RDMASCOPE_AGGREGATOR_QUERY_COUNTER_KIND_H_
#define RDMASCOPE_AGGREGATOR_QUERY_COUNTER_KIND_H_

#include "common/catalog/catalog.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

inline bool CountsUp(CounterKind kind) {
  return kind == CounterKind::kCumulative || kind == CounterKind::kSaturating;
}

inline v1::CounterKind ToProto(CounterKind kind) {
  switch (kind) {
    case CounterKind::kCumulative:
      return v1::COUNTER_KIND_CUMULATIVE;
    case CounterKind::kSaturating:
      return v1::COUNTER_KIND_SATURATING;
    case CounterKind::kGauge:
      return v1::COUNTER_KIND_GAUGE;
    case CounterKind::kUnknown:
      break;
  }
  return v1::COUNTER_KIND_UNSPECIFIED;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_COUNTER_KIND_H_
