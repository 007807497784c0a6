// Summarises the rdma_core tracepoints of drivers/infiniband/core/cq.c. Their
// pointers are never null, but newer verifiers do not take that on trust.

#include "agent/sources/bpf/cq/cq_maps.h"
#include "agent/sources/bpf/summary/summary.bpf.h"

char LICENSE[] SEC("license") = "GPL";

enum ib_poll_context { IB_POLL_DIRECT = 3 };

struct ib_cq {
  struct ib_device* device;
  enum ib_poll_context poll_ctx;
  struct rdma_restrack_entry res;
} KERNEL_TYPE;

DEFINE_TALLY(struct cq_life_event, 1024, CQ_LIFE_PROBES)

// Not per CPU: a CQ may be scheduled on one and processed on another, but it is
// on one at a time, so its entry is not contended.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 8192);
  __type(key, struct cq_name);
  __type(value, struct cq_activity);
} activities SEC(".maps");

// Starts and stops the polling probes at one instant, which attaching them one
// by one cannot.
volatile __u32 watching;

static __always_inline struct cq_name name_of(struct ib_cq* cq) {
  return (struct cq_name){cq->device->index, cq->res.id};
}

static __always_inline void count_life_event(__u32 what, struct ib_cq* cq) {
  struct cq_life_event event = {what, NO_DEVICE};
  count_run(CQ_LIFE_PROBES);
  if (cq) {
    event.device = cq->device->index;
    bpf_probe_read_kernel_str(event.module, sizeof(event.module),
                              cq->res.kern_name);
  }
  tally_add(&event);
}

SEC("tp_btf/cq_alloc")
int BPF_PROG(on_cq_alloc, struct ib_cq* cq) {
  count_life_event(CQ_ALLOCATED, cq);
  return 0;
}

SEC("tp_btf/cq_alloc_error")
int BPF_PROG(on_cq_alloc_error) {
  count_life_event(CQ_FAILED, 0);
  return 0;
}

SEC("tp_btf/cq_free")
int BPF_PROG(on_cq_free, struct ib_cq* cq) {
  if (!cq) return 0;
  const struct cq_name name = name_of(cq);
  struct cq_activity* activity = bpf_map_lookup_elem(&activities, &name);
  if (activity) activity->freed = true;
  count_life_event(CQ_FREED, cq);
  return 0;
}

// The polling probes follow. A CQ gets its entry at its first event, so it may
// be older than they are.
static __always_inline struct cq_activity* activity_of(struct ib_cq* cq) {
  if (!watching || !cq) return 0;
  count_run(CQ_POLL_PROBES);
  const struct cq_name name = name_of(cq);
  struct cq_activity* activity = bpf_map_lookup_elem(&activities, &name);
  if (activity) return activity;

  struct cq_activity initial = {};
  bpf_probe_read_kernel_str(initial.module, sizeof(initial.module),
                            cq->res.kern_name);
  activity = find_or_add(&activities, &name, &initial);
  if (!activity) count_drop(CQ_POLL_PROBES);
  return activity;
}

// The kernel keeps cq->timestamp only for ftrace and perf. Like it, this keeps
// the latest time: an interrupt during a pass may bring no pass of its own.
SEC("tp_btf/cq_schedule")
int BPF_PROG(on_cq_schedule, struct ib_cq* cq) {
  struct cq_activity* activity = activity_of(cq);
  if (!activity) return 0;
  __sync_fetch_and_add(&activity->counts.schedules, 1);
  activity->scheduled_ns = bpf_ktime_get_ns();
  return 0;
}

SEC("tp_btf/cq_reschedule")
int BPF_PROG(on_cq_reschedule, struct ib_cq* cq) {
  struct cq_activity* activity = activity_of(cq);
  if (!activity) return 0;
  __sync_fetch_and_add(&activity->counts.reschedules, 1);
  activity->scheduled_ns = bpf_ktime_get_ns();
  return 0;
}

SEC("tp_btf/cq_process")
int BPF_PROG(on_cq_process, struct ib_cq* cq) {
  struct cq_activity* activity = activity_of(cq);
  if (!activity) return 0;

  // A pass ends on a full poll only when its budget is used up. The kernel then
  // runs another, with no tracepoint to say why.
  if (activity->last_poll_was_full &&
      cq->poll_ctx !=
          bpf_core_enum_value(enum ib_poll_context, IB_POLL_DIRECT)) {
    __sync_fetch_and_add(&activity->counts.exhausted, 1);
  }

  const __u64 scheduled_ns = activity->scheduled_ns;
  if (!scheduled_ns) return 0;
  activity->scheduled_ns = 0;
  const __u32 bucket =
      bucket_of(microseconds_since(scheduled_ns), CQ_LATENCY_BUCKETS);
  __sync_fetch_and_add(&activity->counts.latency[bucket], 1);
  return 0;
}

SEC("tp_btf/cq_poll")
int BPF_PROG(on_cq_poll, struct ib_cq* cq, int requested, int returned) {
  struct cq_activity* activity = activity_of(cq);
  if (!activity) return 0;
  struct cq_counts* counts = &activity->counts;
  activity->last_poll_was_full = returned == requested;
  if (returned > 0) {
    __sync_fetch_and_add(&counts->completions, returned);
    __sync_fetch_and_add(&counts->batch[bucket_of(returned, CQ_BATCH_BUCKETS)],
                         1);
  } else {
    __sync_fetch_and_add(&counts->empty_polls, 1);
  }
  return 0;
}
