#ifndef RDMASCOPE_AGENT_SOURCES_SETS_SETS_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_SETS_SETS_SOURCE_H_

#include <optional>
#include <string>
#include <vector>

#include "agent/sources/resources/census.h"
#include "agent/sources/sets/config.h"
#include "agent/sources/source.h"

namespace rdmascope {

inline constexpr char kSetsSource[] = "sets";

// Reads the operator's counter sets. It is the one source that changes device
// settings: a reader undoes them when it is destroyed, and a later run with the
// same `state_dir` resumes or undoes what is left. Nothing if there is no set
// and nothing is left.
std::optional<Source> SetsSource(std::vector<CounterSetConfig> sets,
                                 const std::string& state_dir,
                                 ProcessLookup look_up);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SETS_SETS_SOURCE_H_
