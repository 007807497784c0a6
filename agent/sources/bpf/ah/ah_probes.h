// The kernel's side of AH tracing: loads ah.bpf.c, or takes over what an
// earlier agent pinned.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_PROBES_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_PROBES_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/sources/bpf/ah/ah_maps.h"
#include "agent/sources/bpf/bpf_map.h"
#include "agent/sources/bpf/pins.h"

namespace rdmascope {

// The maps of ah_maps.h.
struct AhMaps {
  // The key of `losses` and `control`.
  static constexpr uint32_t kOnlyKey = 0;

  BpfMap live;
  BpfMap calls;
  BpfMap reported;
  BpfMap losses;
  BpfMap control;
};

// Not thread-safe.
class AhProbes {
 public:
  // What decides which programs are loaded.
  struct Plan {
    uint32_t capacity = 0;
    // Without probes there is only the audit, which attaches to nothing.
    bool follow_events = true;
    bool has_uverbs = false;
    bool has_efa_device = false;
    bool pinned = false;
    std::vector<uint64_t> module_stamps;

    bool operator==(const Plan&) const = default;
  };

  // The plan's `module_stamps` are of these.
  static std::vector<std::string> Modules();

  // Goes on with the maps in `pins` if they are of this version, else with
  // those of `previous`, else with new ones. Either may be null. The programs
  // that filled those maps fall silent as these begin, and are then unpinned.
  static absl::StatusOr<AhProbes> Start(
      const Plan& plan, const Pins* pins, const AhProbes* previous,
      absl::FunctionRef<absl::Duration()> now);

  const Plan& plan() const { return plan_; }
  const AhMaps& maps() const { return maps_; }

  // Whether the efa module's functions and types are known.
  bool sees_efa() const { return sees_efa_; }

  // Events that the kernel skipped, since these programs were loaded.
  absl::StatusOr<uint64_t> MissedEvents() const;

  // Audits the table, and then visits each live AH. ResourceExhausted if some
  // are not in the table.
  absl::Status VisitLiveAhs(
      absl::Duration now, absl::FunctionRef<void(const live_ah&)> visit) const;

 private:
  explicit AhProbes(Plan plan) : plan_(std::move(plan)) {}

  absl::Status Load(uint64_t generation);
  // Returns the audit's number.
  absl::StatusOr<uint32_t> Audit() const;

  Plan plan_;
  AhMaps maps_;
  // Programs by name, and their links.
  Pins::Group programs_;
  bool sees_efa_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_PROBES_H_
