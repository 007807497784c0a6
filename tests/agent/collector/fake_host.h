// A tree of plain files with a collector on it, and ways to look at the result.

#ifndef RDMASCOPE_TESTS_AGENT_COLLECTOR_FAKE_HOST_H_
#define RDMASCOPE_TESTS_AGENT_COLLECTOR_FAKE_HOST_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/collector/collector.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {

using Counters = std::map<std::string, uint64_t>;

// Paths are relative to class/infiniband.
class FakeHost {
 public:
  // Reads sysfs alone, and waits for a device for as long as a test may take.
  FakeHost();

  // Change them before the first Collect().
  Collector::Options& options() { return options_; }

  std::string Path(const std::string& path) const;
  void Write(const std::string& path, const std::string& line) const;
  // Writes a new file and renames it over `path`.
  void Replace(const std::string& path, const std::string& line) const;
  void Link(const std::string& path, const std::string& target) const;
  // A file that opens, but gives EINVAL when read.
  void WriteRefusing(const std::string& path) const;
  void Remove(const std::string& path) const;
  // An active port with one counter, counters/port_xmit_data = 1.
  void AddPort(const std::string& device, int port = 1,
               const std::string& link_layer = "InfiniBand") const;

  // Each call comes one interval after the last, by the collector's clock.
  const Snapshot& Collect();
  void DestroyCollector() { collector_.reset(); }

 private:
  TempDir root_;
  std::shared_ptr<std::atomic<int64_t>> seconds_;
  Collector::Options options_;
  std::optional<Collector> collector_;
};

// These throw if there is no such device or source.
const DeviceSnapshot& DeviceNamed(const Snapshot& snapshot,
                                  const std::string& name);
const v1::SourceStatus& StatusOf(const Snapshot& snapshot,
                                 const std::string& source);

std::vector<std::string> DeviceNames(const Snapshot& snapshot);

// Empty if there is no such reading.
Counters CountersOf(const Snapshot& snapshot, const std::string& device,
                    uint32_t port, const std::string& scope);

// Each as "device/port/scope/counter: cause", and " (recovered)" if it was.
std::vector<std::string> ProblemsOf(const Snapshot& snapshot,
                                    const std::string& source);

// Lets a source whose kernel side is faked run on the tree.
Source OnPlainFiles(Source source);

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGENT_COLLECTOR_FAKE_HOST_H_
