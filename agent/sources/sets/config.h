// `counter_sets:` in the agent's config. docs/counter-sets.md describes it.

#ifndef RDMASCOPE_AGENT_SOURCES_SETS_CONFIG_H_
#define RDMASCOPE_AGENT_SOURCES_SETS_CONFIG_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/sources/verbs/flow_counter.h"
#include "common/config/setting.h"

namespace rdmascope {

// Has exactly one of `auto_mask`, `qp_numbers`, `optional` and `flows`.
struct SamplingPoint {
  std::string name;
  // Its set's, such as "set:storage".
  std::string scope;

  uint32_t auto_mask = 0;
  std::set<uint32_t> qp_numbers;
  std::set<std::string> optional;
  std::vector<FlowRule> flows;

  // Of QPs, the counters to keep. Empty for all.
  std::set<std::string> counters;
};

// No two of its points count the same event.
struct CounterSetConfig {
  std::string name;
  // Shell patterns for names and PCI addresses.
  std::vector<std::string> devices;
  uint32_t port = 1;
  std::vector<SamplingPoint> points;

  std::string scope() const;
  bool Matches(const std::string& name_or_address) const;
};

// Whether the kernel cannot serve both on one port.
bool Contradict(const SamplingPoint& a, const SamplingPoint& b);

// The reason, in words for an operator.
inline constexpr char kContradiction[] =
    "the kernel binds a port's QPs either automatically (qps) or by number "
    "(qp_numbers), not both";

// None if `setting` is empty.
absl::StatusOr<std::vector<CounterSetConfig>> ParseCounterSets(
    const Setting& setting);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SETS_CONFIG_H_
