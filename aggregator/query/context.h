#ifndef RDMASCOPE_AGGREGATOR_QUERY_CONTEXT_H_
#define RDMASCOPE_AGGREGATOR_QUERY_CONTEXT_H_

#include <functional>

#include "absl/time/time.h"

namespace rdmascope {

class Store;

// What a question is answered from.
struct QueryContext {
  const Store& store;
  absl::Time now;
  // If set, polled between hosts.
  std::function<bool()> cancelled;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_CONTEXT_H_
