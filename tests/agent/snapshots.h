// Short ways to write the parts of a snapshot.

#ifndef RDMASCOPE_TESTS_AGENT_SNAPSHOTS_H_
#define RDMASCOPE_TESTS_AGENT_SNAPSHOTS_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "agent/snapshot.h"
#include "tests/support/assertions.h"

namespace rdmascope {

inline Reading MakeReading(
    uint32_t port, const std::string& scope,
    const std::vector<std::pair<std::string, uint64_t>>& counters) {
  auto names = std::make_shared<std::vector<std::string>>();
  Reading reading = {.port = port, .scope = scope, .names = names};
  for (const auto& [name, value] : counters) {
    names->push_back(name);
    reading.values.push_back(value);
  }
  return reading;
}

// In text format: the total, then each owner's process and counts.
inline std::shared_ptr<ResourceCensus> MakeCensus(
    const std::string& total,
    const std::vector<std::pair<std::string, std::string>>& owners) {
  auto census = std::make_shared<ResourceCensus>();
  census->total = ParseProto<v1::ResourceCounts>(total);
  for (const auto& [process, counts] : owners) {
    census->owners.push_back({ParseProto<v1::Process>(process),
                              ParseProto<v1::ResourceCounts>(counts)});
  }
  return census;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGENT_SNAPSHOTS_H_
