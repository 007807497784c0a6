// What one tick saw of a host. The collector and the simulator make snapshots;
// the uplink and --once consume them.

#ifndef RDMASCOPE_AGENT_SNAPSHOT_H_
#define RDMASCOPE_AGENT_SNAPSHOT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

// Counters that were read together.
struct Reading {
  uint32_t port = 0;  // 0 for the whole device.
  std::string scope;
  // Only those that were read, at least one. Sources pass the same pointer for
  // as long as the names stay the same, which makes comparing them cheap.
  std::shared_ptr<const std::vector<std::string>> names;
  std::vector<uint64_t> values;
  absl::Duration monotonic_time;  // CLOCK_BOOTTIME.
  // The rest are as in v1::CounterSet. `start` is 0 or before `monotonic_time`.
  std::string tenant;
  std::string job;
  std::string instance;
  absl::Duration start;
};

// What one process or kernel module holds on one device.
struct Owner {
  v1::Process process;
  v1::ResourceCounts counts;
  std::optional<v1::AhDetail> ah_detail;
};

// All verbs objects of one device.
struct ResourceCensus {
  // Has the types that could be counted, also where that count is 0.
  v1::ResourceCounts total;
  std::vector<Owner> owners;
  absl::Duration monotonic_time;
};

struct DeviceSnapshot {
  v1::Device device;
  // No two have the same port, scope, owner and instance.
  std::vector<Reading> readings;
  // Null in ticks between censuses, and when the census failed.
  std::shared_ptr<const ResourceCensus> resources;
};

struct Snapshot {
  absl::Time time;
  absl::Duration monotonic_time;
  // In the order of their ids.
  std::vector<DeviceSnapshot> devices;
  std::vector<v1::SourceStatus> sources;
  // Those that belong to no device.
  std::vector<Reading> host_readings;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SNAPSHOT_H_
