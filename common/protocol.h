// The names and bounds that agents and aggregators agree on, beyond proto/.

#ifndef RDMASCOPE_COMMON_PROTOCOL_H_
#define RDMASCOPE_COMMON_PROTOCOL_H_

#include <cstddef>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace rdmascope {

// How often a counter set may be read.
inline constexpr absl::Duration kMinInterval = absl::Milliseconds(100);
inline constexpr absl::Duration kMaxInterval = absl::Minutes(5);

// The longest id, name, label, tenant or job, in bytes.
inline constexpr size_t kMaxNameBytes = 512;

// The most process rows in a batch, and kept for a host in a block of history.
inline constexpr size_t kMaxProcessRows = 512;

// How many of a host's runs an aggregator remembers the stored batches of.
inline constexpr size_t kRunsRemembered = 256;

// Values of Layout.scope. The connection manager's message counts also have a
// scope for each of their sysfs folders, such as "cm_tx_msgs".
namespace scope {

// ports/N/hw_counters, whether read by netlink or sysfs.
inline constexpr char kPort[] = "port";
// The device's own hw_counters.
inline constexpr char kDevice[] = "device";
// ports/N/counters and ports/N/counters_ext.
inline constexpr char kCounters[] = "counters";
inline constexpr char kCountersExt[] = "counters_ext";
// Statistics of the port's network interface.
inline constexpr char kEthtool[] = "ethtool";
// "state" and "phys_state" in the kernel's numbers; "rate" in bytes a second.
inline constexpr char kStatus[] = "status";
// Verbs events since the agent opened the device, such as "port_err".
inline constexpr char kEvents[] = "events";
// The verbs objects of one tenant's job on one device: see resource_types.h.
inline constexpr char kResources[] = "resources";
// The same for all owners together. A batch has it for each device whose
// owners it lists, so an owner that is not listed there holds nothing.
inline constexpr char kDeviceResources[] = "device_resources";
// A job's "objects" and "max_objects" in the tightest rdma cgroup over it.
inline constexpr char kCgroup[] = "cgroup";
// Goes before the name of one of the operator's counter sets. The instance is a
// point of the set.
inline constexpr char kSetPrefix[] = "set:";

// What tracing counts, by owner. docs/tracing.md lists the counters. Every such
// set has a start, and a scope whose sets are listed only while they have
// events names its instance. The others always list the kernel's own set, so
// that "none" differs from "not traced".
inline constexpr char kAhCalls[] = "ah_calls";
inline constexpr char kAhErrors[] = "ah_errors";  // By errno.
inline constexpr char kCq[] = "cq";
// The probes that a busy host switches off to keep within its budget.
inline constexpr char kCqPolls[] = "cq_polls";
inline constexpr char kBusiestCqs[] = "busiest_cqs";  // By CQ number.
inline constexpr char kCm[] = "cm";
inline constexpr char kCmEvents[] = "cm_events";    // One for each tracepoint.
inline constexpr char kCmRejects[] = "cm_rejects";  // By reason.
inline constexpr char kCmMadErrors[] = "cm_mad_errors";  // By status.
inline constexpr char kCmPeers[] = "cm_peers";           // By address.
// The tracing's own cost and losses, by group of probes.
inline constexpr char kTracing[] = "tracing";

}  // namespace scope

inline bool IsResourceScope(absl::string_view name) {
  return name == scope::kResources || name == scope::kDeviceResources;
}

// A histogram's counters are its name, this, and each bucket's upper bound, the
// last being "inf". A value counts in one bucket only.
inline constexpr char kBucketMark[] = "<=";

// The tenant of objects that kernel modules own.
inline constexpr char kKernelTenant[] = "(kernel)";
// The tenant of objects whose owner the agent cannot see.
inline constexpr char kUnknownTenant[] = "(unknown)";

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_PROTOCOL_H_
