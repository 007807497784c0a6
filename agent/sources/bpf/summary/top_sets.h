#ifndef RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_TOP_SETS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_TOP_SETS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/sources/bpf/trace_sets.h"

namespace rdmascope {

// TraceSets for only the few keys on each device that have weighed most of
// late. A set has all of its key's increases for as long as it is listed, and
// gives way only to a key of twice its weight, so that the list seldom changes.
class TopSets {
 public:
  using Key = TraceSets::Key;

  TopSets(std::string scope, std::vector<std::string> names,
          absl::Duration start, size_t sets_per_device);

  // As in TraceSets. Weight halves each minute.
  void Add(const Key& key, std::span<const uint64_t> increases,
           uint64_t weight);

  // Nothing more will be added to it: the next report is its last.
  void Finish(const Key& key);

  void Restart(absl::Duration start);
  void Report(absl::Duration now, HostFindings& findings);

 private:
  struct Candidate {
    double weight = 0;
    // Since the last report.
    std::vector<uint64_t> increases;
    bool listed = false;
    bool finished = false;
  };

  void Choose();

  size_t sets_per_device_;
  absl::Duration last_report_;
  std::map<Key, Candidate> candidates_;
  TraceSets sets_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_TOP_SETS_H_
