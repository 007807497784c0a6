// A process as a BPF program records it. This header is C as well as C++.

#ifndef RDMASCOPE_AGENT_TRACED_OWNER_H_
#define RDMASCOPE_AGENT_TRACED_OWNER_H_

#include <linux/types.h>

// All zeros for the kernel. It has no padding, so it can be part of a key.
struct traced_owner {
  __u32 tgid;  // In the host's pid namespace.
  __u32 uid;
  __u64 start_ns;   // CLOCK_BOOTTIME.
  __u64 cgroup_id;  // In cgroup v2.
  char command[16];
};

#endif  // RDMASCOPE_AGENT_TRACED_OWNER_H_
