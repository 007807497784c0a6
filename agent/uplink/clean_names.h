// The last check on names before they are sent. Sources clean what they read,
// but one name that slipped through would cost a host all of its batches.

#ifndef RDMASCOPE_AGENT_UPLINK_CLEAN_NAMES_H_
#define RDMASCOPE_AGENT_UPLINK_CLEAN_NAMES_H_

#include <string>
#include <vector>

#include "rdmascope/v1/ingest.pb.h"

namespace rdmascope {

// Applies CleanName() to every string in `message`, at any depth.
void CleanNames(google::protobuf::Message& message);

// Adds `names`, cleaned. One that is then empty or taken gets its position in
// front, as in "3:name".
void AddDistinctNames(const std::vector<std::string>& names,
                      v1::Layout& layout);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_UPLINK_CLEAN_NAMES_H_
