// What an operator can do about each thing that --check finds.

#ifndef RDMASCOPE_AGENT_CHECK_REMEDIES_H_
#define RDMASCOPE_AGENT_CHECK_REMEDIES_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace rdmascope {

// `cause` is that of one of the source's problems. Never empty.
std::string SourceRemedy(absl::string_view source, absl::string_view cause);

// `failure` is why an aggregator would not take this host's reports.
std::string AggregatorRemedy(const absl::Status& failure);

// How to give the agent a capability, such as "CAP_NET_RAW".
std::string HowToGrant(absl::string_view capability);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_CHECK_REMEDIES_H_
