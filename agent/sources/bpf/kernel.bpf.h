// What every BPF program needs of the kernel. Only the fields that are read are
// declared; libbpf finds their offsets in the running kernel's BTF.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_KERNEL_BPF_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_KERNEL_BPF_H_

// clang-format off
#include <stdbool.h>
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>
#include <rdma/ib_user_ioctl_verbs.h>
// clang-format on

#include "agent/traced_owner.h"

#define KERNEL_TYPE __attribute__((preserve_access_index))

typedef struct {
  int counter;
} KERNEL_TYPE atomic_t;

typedef struct {
  __u32 val;
} KERNEL_TYPE kuid_t;

struct cred {
  kuid_t uid;
} KERNEL_TYPE;

struct kernfs_node {
  __u64 id;
} KERNEL_TYPE;

struct cgroup {
  struct kernfs_node* kn;
} KERNEL_TYPE;

struct css_set {
  struct cgroup* dfl_cgrp;
} KERNEL_TYPE;

struct signal_struct {
  atomic_t live;
} KERNEL_TYPE;

struct task_struct {
  unsigned int flags;
  int tgid;
  __u64 start_boottime;
  char comm[16];
  struct task_struct* group_leader;
  struct signal_struct* signal;
  const struct cred* real_cred;
  struct css_set* cgroups;
} KERNEL_TYPE;

struct ib_device_ops {
  enum rdma_driver_id driver_id;
} KERNEL_TYPE;

struct ib_device {
  struct ib_device_ops ops;
  __u32 index;
} KERNEL_TYPE;

static __always_inline bool is_error_pointer(const void* pointer) {
  return (unsigned long)pointer >= (unsigned long)-4095;
}

static __always_inline struct task_struct* current_task(void) {
  return (struct task_struct*)bpf_get_current_task();
}

// Fills all of `owner` with the process that `task` is a thread of.
static __always_inline void record_owner(struct task_struct* task,
                                         struct traced_owner* owner) {
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  __builtin_memset(owner, 0, sizeof(*owner));
  owner->tgid = BPF_CORE_READ(task, tgid);
  owner->uid = BPF_CORE_READ(leader, real_cred, uid.val);
  owner->start_ns = BPF_CORE_READ(leader, start_boottime);
  owner->cgroup_id = BPF_CORE_READ(leader, cgroups, dfl_cgrp, kn, id);
  BPF_CORE_READ_STR_INTO(&owner->command, leader, comm);
}

// The value under `key`, which starts as `initial`. Null if the map is full.
static __always_inline void* find_or_add(void* map, const void* key,
                                         const void* initial) {
  void* value = bpf_map_lookup_elem(map, key);
  if (value) return value;
  bpf_map_update_elem(map, key, initial, BPF_NOEXIST);
  return bpf_map_lookup_elem(map, key);
}

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_KERNEL_BPF_H_
