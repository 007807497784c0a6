#ifndef RDMASCOPE_TESTS_AGGREGATOR_STORAGE_READINGS_H_
#define RDMASCOPE_TESTS_AGGREGATOR_STORAGE_READINGS_H_

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "aggregator/store/selector.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {

// Times, in the test's seconds, and values.
using Readings = std::vector<std::pair<double, uint64_t>>;

// All that is stored of one counter, by time. What is stored twice comes twice,
// where a query would hide it.
inline Readings ReadingsOf(const Store& store, const std::string& host,
                           const std::string& counter) {
  Readings readings;
  Selection selection = Everything();
  selection.wants_host = [&](const HostLife& life) {
    return life.host().id() == host;
  };
  EXPECT_OK(store.Scan(selection, [&](const HostHistory& history) {
    for (const Chunk& chunk : history.chunks) {
      if (chunk.name() != counter) continue;
      std::vector<uint64_t> times;
      std::vector<uint64_t> values;
      EXPECT_OK(chunk.unix_ms.Decode(times));
      EXPECT_OK(chunk.values.Decode(values));
      for (size_t i = 0; i < times.size(); ++i) {
        readings.emplace_back(
            static_cast<double>(static_cast<UnixMs>(times[i]) - kEpochMs) /
                1000,
            values[i]);
      }
    }
    return absl::OkStatus();
  }));
  std::ranges::sort(readings);
  return readings;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_STORAGE_READINGS_H_
