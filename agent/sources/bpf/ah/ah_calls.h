#ifndef RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_CALLS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_CALLS_H_

#include <cstdint>
#include <cstring>
#include <map>
#include <set>

#include "absl/status/statusor.h"
#include "agent/sources/bpf/ah/ah_probes.h"
#include "agent/sources/bpf/ah/ah_tally.h"
#include "agent/sources/bpf/trace_sets.h"
#include "agent/sources/host_reader.h"

namespace rdmascope {

// Reports the scopes "ah_calls" and "ah_errors", and AH tracing's own losses.
// It notes in the maps how far it has come, so that the next agent reports what
// happened while none ran.
class AhCalls {
 public:
  static absl::StatusOr<AhCalls> Resume(const AhProbes& probes,
                                        OwnerLookup look_up);

  // Carries on after other programs took over the same maps. False if they have
  // other maps.
  bool Follow(const AhProbes& probes);

  // `efa_devices` also get the counts of the efa module's calls.
  absl::Status Report(const AhProbes& probes, const HostTick& tick,
                      const std::set<uint32_t>& efa_devices,
                      HostFindings& findings);

  // Adds each caller's totals as last reported. Then forgets those that have
  // ended and, by `tally`, hold nothing.
  void AddTo(AhTally& tally, const AhMaps& maps);

 private:
  struct ByBytes {
    bool operator()(const ah_caller& a, const ah_caller& b) const {
      return std::memcmp(&a, &b, sizeof(a)) < 0;
    }
  };

  struct Reported {
    ah_call_counts counts = {};
    bool grew = false;
  };

  AhCalls(const ah_control& control, OwnerLookup look_up);

  absl::Status ReportLosses(const AhProbes& probes, absl::Duration now,
                            HostFindings& findings);

  OwnerLookup look_up_;
  // Tells one set of maps from another.
  uint64_t began_ns_;
  uint64_t missed_events_ = 0;
  std::map<ah_caller, Reported, ByBytes> reported_;
  TraceSets calls_;
  TraceSets efa_calls_;
  TraceSets errors_;
  TraceSets losses_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_CALLS_H_
