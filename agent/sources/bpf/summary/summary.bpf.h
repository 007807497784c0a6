// What the programs that summarise tracepoints share.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_BPF_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_BPF_H_

#include "agent/sources/bpf/kernel.bpf.h"
#include "agent/sources/bpf/summary/summary_maps.h"

struct rdma_restrack_entry {
  struct task_struct* task;
  const char* kern_name;
  bool user;
  __u32 id;
} KERNEL_TYPE;

// By the number of a group of probes.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 2);
  __type(key, __u32);
  __type(value, struct probe_counts);
} group_counts SEC(".maps");

static __always_inline void count_run(__u32 group) {
  struct probe_counts* counts = bpf_map_lookup_elem(&group_counts, &group);
  if (counts) __sync_fetch_and_add(&counts->runs, 1);
}

static __always_inline void count_drop(__u32 group) {
  struct probe_counts* counts = bpf_map_lookup_elem(&group_counts, &group);
  if (counts) __sync_fetch_and_add(&counts->dropped, 1);
}

// Defines the maps behind the agent's class Tally, and tally_add().
#define DEFINE_TALLY(key_type, capacity, group)                \
  struct tally_page {                                          \
    __uint(type, BPF_MAP_TYPE_HASH);                           \
    __uint(max_entries, capacity);                             \
    __uint(map_flags, BPF_F_NO_PREALLOC);                      \
    __uint(key_size, sizeof(key_type));                        \
    __uint(value_size, sizeof(__u64));                         \
  } tally_page_0 SEC(".maps"), tally_page_1 SEC(".maps");      \
                                                               \
  struct {                                                     \
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);                  \
    __uint(max_entries, 1);                                    \
    __type(key, __u32);                                        \
    __array(values, struct tally_page);                        \
  } tally SEC(".maps") = {.values = {&tally_page_0}};          \
                                                               \
  static __always_inline void tally_add(const key_type* key) { \
    const __u64 zero = 0;                                      \
    void* page = bpf_map_lookup_elem(&tally, &(__u32){0});     \
    __u64* count = page ? find_or_add(page, key, &zero) : 0;   \
    if (count) {                                               \
      __sync_fetch_and_add(count, 1);                          \
    } else {                                                   \
      count_drop(group);                                       \
    }                                                          \
  }

// Which of `count` buckets with the upper bounds 1, 2, 4, ..., infinity.
static __always_inline __u32 bucket_of(__u64 value, const __u32 count) {
  __u32 bucket = 0;
  while (bucket < count - 1 && value > 1ULL << bucket) ++bucket;
  return bucket;
}

// Rounded up, as the bounds of buckets are inclusive.
static __always_inline __u64 microseconds_since(__u64 start_ns) {
  const __u64 now_ns = bpf_ktime_get_ns();
  return now_ns > start_ns ? (now_ns - start_ns + 999) / 1000 : 0;
}

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_SUMMARY_SUMMARY_BPF_H_
