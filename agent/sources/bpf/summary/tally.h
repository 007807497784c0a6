#ifndef RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_TALLY_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_TALLY_H_

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/sources/bpf/bpf_object.h"
#include "common/status_macros.h"

namespace rdmascope {

// Counts by key that BPF programs add to (see DEFINE_TALLY) and the agent takes
// away, so that keys of processes and peers do not pile up. The programs write
// to one of two pages while the other is emptied, and no count is lost.
template <typename Key>
class Tally {
 public:
  using Counts = std::vector<std::pair<Key, uint64_t>>;

  static absl::StatusOr<Tally> Open(const BpfObject& object) {
    Tally tally;
    ASSIGN_OR_RETURN(tally.holder_, object.Map("tally"));
    ASSIGN_OR_RETURN(tally.pages_[0], object.Map("tally_page_0"));
    ASSIGN_OR_RETURN(tally.pages_[1], object.Map("tally_page_1"));
    return tally;
  }

  // What was added since the last call.
  absl::StatusOr<Counts> Take() {
    ASSIGN_OR_RETURN(Counts counts, Read(pages_[0]));
    if (counts.empty()) return counts;
    // The kernel returns once no program can be writing to the old page.
    RETURN_IF_ERROR(holder_.Set(uint32_t{0}, pages_[1].fd()));
    std::swap(pages_[0], pages_[1]);
    ASSIGN_OR_RETURN(counts, Read(pages_[1]));
    for (const auto& [key, count] : counts) {
      RETURN_IF_ERROR(pages_[1].Erase(key));
    }
    return counts;
  }

 private:
  static absl::StatusOr<Counts> Read(const BpfMap& page) {
    Counts counts;
    const auto keep = [&](const Key& key, uint64_t count) {
      counts.emplace_back(key, count);
    };
    RETURN_IF_ERROR((page.ForEach<Key, uint64_t>(keep)));
    return counts;
  }

  BpfMap holder_;
  // The first is the one being written to.
  std::array<BpfMap, 2> pages_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_TALLY_H_
