#ifndef RDMASCOPE_AGENT_SOURCES_REGISTRY_H_
#define RDMASCOPE_AGENT_SOURCES_REGISTRY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/sources/bpf/ah/ah_source.h"
#include "agent/sources/host_reader.h"
#include "agent/sources/resources/census.h"
#include "agent/sources/sets/config.h"
#include "agent/sources/source.h"

namespace rdmascope {

struct SourceOptions {
  // --sources. Empty for all.
  std::vector<std::string> enabled;
  ProcessLookup look_up_process;
  OwnerLookup look_up_owner;
  absl::Duration device_timeout;
  // For --once, which has no use for a source that counts from its own start.
  bool once = false;
  // With `once`: has those run all the same, to see whether they can.
  bool trial = false;
  std::vector<CounterSetConfig> counter_sets;
  std::string state_dir;
  double trace_cpu_percent = 0;
  AhOptions ah;
  std::string cgroup_root;
};

// Every source, whether on or off, in the order in which they read a device.
// "sets" is left out where it has no work, and for --once.
// InvalidArgument if a name is unknown.
absl::StatusOr<std::vector<Source>> MakeSources(const SourceOptions& options);

// Of every source that there is.
std::vector<std::string> SourceNames();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_REGISTRY_H_
