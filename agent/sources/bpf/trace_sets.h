#ifndef RDMASCOPE_AGENT_SOURCES_BPF_TRACE_SETS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_TRACE_SETS_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "agent/sources/host_reader.h"

namespace rdmascope {

// Turns increases into the cumulative counter sets of one trace scope.
class TraceSets {
 public:
  // Takes the place of a tenant, and then of an instance, when sets run out.
  static constexpr char kOther[] = "(other)";
  // A set is dropped when it has not grown for this long.
  static constexpr absl::Duration kIdleTime = absl::Minutes(5);

  struct Key {
    std::optional<uint32_t> device;  // Its index. Unset for the whole host.
    std::string tenant;
    std::string job;
    std::string instance;
    auto operator<=>(const Key&) const = default;
  };

  // The first increases count from `start`. Past `max_sets`, new keys share a
  // few sets named kOther, so that totals stay right.
  TraceSets(std::string scope, std::vector<std::string> names,
            absl::Duration start, size_t max_sets = 256);

  // Leaves one of the names out of devices' sets, as its events name no device.
  void OnlyForWholeHost(const std::string& name);

  // Adds what happened since the last Report(), in the order of the names. All
  // zeros make no set.
  void Add(const Key& key, std::span<const uint64_t> increases);

  // Has the next Report() list this set, even if it is idle or all zeros.
  void Keep(const Key& key);
  // The same for the kernel's own set on each of the tick's devices.
  void KeepKernelSets(const HostTick& tick);

  // Drops the sets that match. What is added later begins anew.
  void End(absl::FunctionRef<bool(const Key&)> match);
  // The same for all, after a time in which nothing was counted.
  void Restart(absl::Duration start);

  // Adds a reading for each set. `now` is when the increases were read.
  void Report(absl::Duration now, HostFindings& findings);

 private:
  struct Set {
    absl::Duration start;
    std::vector<uint64_t> values;
    // Unset if it has grown or been kept since the last report.
    std::optional<absl::Duration> idle_since;
  };

  Set& Touch(const Key& key);

  std::string scope_;
  std::shared_ptr<const std::vector<std::string>> names_;
  // Of `names_`, the one that `device_names_` lacks.
  std::optional<ptrdiff_t> host_only_;
  std::shared_ptr<const std::vector<std::string>> device_names_;
  size_t max_sets_;
  absl::Duration last_report_;
  std::map<Key, Set> sets_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_TRACE_SETS_H_
