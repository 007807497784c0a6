// What cq.bpf.c and the agent share. This header is C as well as C++.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CQ_CQ_MAPS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CQ_CQ_MAPS_H_

#include "agent/sources/bpf/summary/summary_maps.h"

enum { CQ_LIFE_PROBES, CQ_POLL_PROBES };

// In the order of the counters of the scope "cq".
enum { CQ_ALLOCATED, CQ_FREED, CQ_FAILED, CQ_LIFE_EVENTS };

struct cq_life_event {
  __u32 what;
  __u32 device;
  char module[MODULE_NAME_BYTES];
};

// The kernel hands both numbers out cyclically, so unlike an address they do
// not pass to the next CQ.
struct cq_name {
  __u32 device;
  __u32 number;
};

enum {
  CQ_LATENCY_BUCKETS = 22,  // To 2^20 microseconds.
  CQ_BATCH_BUCKETS = 6,     // To 16, which is what the kernel asks for.
};

struct cq_counts {
  __u64 schedules;
  __u64 reschedules;  // The tracepoint's, without `exhausted`.
  __u64 exhausted;
  __u64 completions;
  __u64 empty_polls;
  __u64 batch[CQ_BATCH_BUCKETS];
  __u64 latency[CQ_LATENCY_BUCKETS];
};

struct cq_activity {
  // Comes first, so that a copy which has it set has the final counts.
  __u32 freed;
  __u32 last_poll_was_full;
  __u64 scheduled_ns;  // 0 once the pass has begun.
  struct cq_counts counts;
  char module[MODULE_NAME_BYTES];
};

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CQ_CQ_MAPS_H_
