#ifndef RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_TALLY_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_TALLY_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"
#include "agent/snapshot.h"
#include "agent/sources/bpf/ah/ah_maps.h"
#include "agent/sources/host_reader.h"

namespace rdmascope {

// Such as "ENOMEM".
std::string ErrnoName(uint32_t error);

// Sums up live AHs and calls by device and process.
class AhTally {
 public:
  explicit AhTally(absl::Duration now) : now_(now) {}

  void Add(const live_ah& ah);
  void Add(const ah_caller& caller, const ah_call_counts& counts);

  // Whether the caller's process has a live AH on its device.
  bool Holds(const ah_caller& caller) const;

  struct Request {
    uint32_t device = 0;
    // Whether its AHs have slots. If any AH lacks one, slots are unknown.
    bool with_slots = false;
    // Whether events were followed, so that ages and calls mean something.
    bool with_history = true;
  };

  // Counts of AHs alone. Lists the owners that hold any or have made a call.
  ResourceCensus Census(const Request& request,
                        const OwnerLookup& look_up) const;

 private:
  static constexpr std::array<uint64_t, 8> kAgeBounds = {
      1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400};

  // A device's index, and a process's id and start.
  using Key = std::tuple<uint32_t, uint32_t, uint64_t>;

  struct Holder {
    traced_owner owner;
    uint64_t live = 0;
    uint64_t adopted = 0;
    uint64_t without_destination = 0;
    uint64_t without_slot = 0;
    absl::Duration oldest_age;
    std::array<uint64_t, kAgeBounds.size() + 1> ages = {};
    absl::flat_hash_set<std::pair<uint64_t, uint64_t>> destinations;
    absl::flat_hash_set<uint32_t> slots;
    uint64_t creates = 0;
    uint64_t destroys = 0;
    std::map<uint32_t, uint64_t> failures;
  };

  Holder& HolderOf(uint32_t device, const traced_owner& owner);
  static v1::AhDetail DetailOf(const Holder& holder, bool with_history);

  absl::Duration now_;
  std::map<Key, Holder> holders_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_TALLY_H_
