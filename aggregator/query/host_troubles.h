// A host's flags and losses, as seen through a window.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_HOST_TROUBLES_H_
#define RDMASCOPE_AGGREGATOR_QUERY_HOST_TROUBLES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "aggregator/query/host_view.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

// Those that touch the window.
std::vector<v1::HostFlag> FlagsOf(const HostView& view);

// What its agent gave up in or about the window.
struct Lost {
  // Those whose number is known.
  uint64_t batches = 0;
  // With the causes. Empty if nothing was lost.
  std::string text;
};
Lost LostBy(const HostView& view, UnixMs horizon);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_HOST_TROUBLES_H_
