#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_SETS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_SETS_H_

#include <cstdint>

#include "absl/time/time.h"
#include "agent/sources/bpf/cm/cm_maps.h"
#include "agent/sources/bpf/summary/top_sets.h"
#include "agent/sources/bpf/trace_sets.h"

namespace rdmascope {

// Turns what cm.bpf.c counted into the scopes cm, cm_rejects, cm_mad_errors and
// cm_peers.
class CmSets {
 public:
  CmSets(OwnerLookup look_up_owner, absl::Duration start);

  void Add(const cm_fact& fact, uint64_t count, absl::Duration now);
  void Report(const HostTick& tick, absl::Duration now, HostFindings& findings);

 private:
  TraceSets::Key KeyOf(const cm_fact& fact, absl::Duration now) const;

  OwnerLookup look_up_owner_;
  TraceSets connections_;
  TraceSets rejects_;
  TraceSets mad_errors_;
  TopSets peers_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_SETS_H_
