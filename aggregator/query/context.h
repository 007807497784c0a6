#ifndef RDMASCOPE_AGGREGATOR_QUERY_CONTEXT_H_
#define RDMASCOPE_AGGREGATOR_QUERY_CONTEXT_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace rdmascope {

class Store;

// What a question is answered from.
struct QueryContext {
  const Store& store;
  absl::Time now;
  // If set, polled between hosts.
  std::function<bool()> cancelled;
  // If set, the answer holds only what this tenant may see.
  std::optional<std::string> tenant;
  // How many may share one scan. They all poll `cancelled`.
  size_t threads = 1;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_CONTEXT_H_
