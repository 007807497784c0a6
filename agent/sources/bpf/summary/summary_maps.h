// What summary.bpf.h and the agent share. This header is C as well as C++.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_MAPS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_MAPS_H_

#include <linux/types.h>

// In place of ib_device.index, for an event that has no device.
#define NO_DEVICE 0xffffffffU

enum { MODULE_NAME_BYTES = 32 };

// Of one group of probes.
struct probe_counts {
  __u64 runs;
  __u64 dropped;
};

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_MAPS_H_
