#ifndef RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_SOURCE_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "agent/sources/host_reader.h"
#include "agent/sources/source.h"

namespace rdmascope {

inline constexpr char kAhSourceName[] = "ah";

struct AhOptions {
  // --pin_dir. Empty to pin nothing.
  std::string pin_dir;
  // --max_traced_ahs.
  uint32_t capacity = 1 << 18;
};

// Counts address handles exactly, with BPF. If `once`, it only counts those
// that exist, and neither attaches a probe nor pins anything.
Source AhSource(AhOptions options, OwnerLookup look_up, bool once);

// Detaches and frees all that the source left in `pin_dir`, if anything.
// Unavailable while an agent is using it.
absl::Status UnpinAhSource(const std::string& pin_dir);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_SOURCE_H_
