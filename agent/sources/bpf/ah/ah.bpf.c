// Keeps a table of the live address handles, and counts the calls that make and
// destroy them. Probes follow events; an audit makes the table agree with the
// kernel's own, which covers both AHs older than the probes and missed events.

#include <rdma/ib_user_ioctl_cmds.h>

#include "agent/sources/bpf/ah/ah_kernel.bpf.h"
#include "agent/sources/bpf/ah/ah_maps.h"

// The kernel lets only programs that declare this read its memory.
char LICENSE[] SEC("license") = "GPL";

const volatile __u64 generation;

#define MAP(name, kind, capacity, Key, Value, flags) \
  struct {                                           \
    __uint(type, BPF_MAP_TYPE_##kind);               \
    __uint(max_entries, capacity);                   \
    __uint(map_flags, flags);                        \
    __type(key, Key);                                \
    __type(value, Value);                            \
  } name SEC(".maps")

// The agent sets the capacity of ah_live.
MAP(ah_live, HASH, 1, __u64, struct live_ah, BPF_F_NO_PREALLOC);
MAP(ah_calls, HASH, 16384, struct ah_caller, struct ah_call_counts,
    BPF_F_NO_PREALLOC);
MAP(ah_reported, HASH, 16384, struct ah_caller, struct ah_call_counts,
    BPF_F_NO_PREALLOC);
MAP(ah_losses, ARRAY, 1, __u32, struct ah_losses, 0);
MAP(ah_control, ARRAY, 1, __u32, struct ah_control, 0);

// By thread, the owner of the EFA AH that it is destroying.
MAP(ah_destroying, LRU_HASH, 4096, __u64, struct traced_owner, 0);

// How far an audit has come in one uverbs file.
struct cursor {
  __u64 next_handle;
  __u32 audit;
  __u32 done;
};
MAP(ah_cursors, LRU_HASH, 4096, __u64, struct cursor, 0);

#define IB_AH_GRH 1
#define S_IFMT 0170000
#define S_IFCHR 0020000

static __always_inline void* only_value(void* map) {
  const __u32 key = 0;
  return bpf_map_lookup_elem(map, &key);
}

#define COUNT_LOSS(kind)                               \
  do {                                                 \
    struct ah_losses* losses = only_value(&ah_losses); \
    if (losses) __sync_fetch_and_add(&losses->kind, 1); \
  } while (0)

static __always_inline bool on_duty(void) {
  const struct ah_control* control = only_value(&ah_control);
  return control && control->generation == generation;
}

static __always_inline void count_call(const struct traced_owner* owner,
                                       __u32 device, enum ah_call call,
                                       __u32 error) {
  const struct ah_caller caller = {*owner, device, error};
  const struct ah_call_counts none = {};
  struct ah_call_counts* counts = find_or_add(&ah_calls, &caller, &none);
  if (counts) {
    __sync_fetch_and_add(&counts->of[call], 1);
  } else {
    COUNT_LOSS(dropped_calls);
  }
}

static __always_inline enum rdma_driver_id driver_of(struct ib_ah* ah) {
  return BPF_CORE_READ(ah, device, ops.driver_id);
}

// struct ib_ah does not hold its destination, but some drivers' wrappers do.
static __always_inline void ask_driver(struct ib_ah* ah,
                                       struct live_ah* entry) {
  const enum rdma_driver_id driver = driver_of(ah);
  if (bpf_core_type_exists(struct efa_ah) && driver == RDMA_DRIVER_EFA) {
    struct efa_ah* efa = (void*)ah;
    entry->slot = BPF_CORE_READ(efa, ah);
    BPF_CORE_READ_INTO(&entry->destination, efa, id);
    entry->flags |= AH_HAS_SLOT | AH_HAS_DESTINATION;
  } else if (bpf_core_type_exists(struct rxe_ah) && driver == RDMA_DRIVER_RXE) {
    struct rxe_ah* rxe = (void*)ah;
    BPF_CORE_READ_INTO(&entry->destination, rxe, av.grh.dgid);
    entry->flags |= AH_HAS_DESTINATION;
  }
}

// Nobody recorded who made this AH. It is put down to the process that made its
// PD or, if that has ended, to `holder`.
static __always_inline void infer_owner(struct ib_ah* ah,
                                        struct task_struct* holder,
                                        struct traced_owner* owner) {
  struct task_struct* maker = BPF_CORE_READ(ah, pd, res.task);
  const bool running = BPF_CORE_READ(maker, signal, live.counter) > 0;
  record_owner(running ? maker : holder, owner);
}

// Probes.

static __always_inline void track(struct ib_ah* ah, struct rdma_ah_attr* attr,
                                  struct live_ah* entry) {
  entry->created_ns = bpf_ktime_get_boot_ns();
  entry->device = BPF_CORE_READ(ah, device, index);
  entry->flags = AH_HAS_DESTINATION;
  if (BPF_CORE_READ(attr, ah_flags) & IB_AH_GRH) {
    BPF_CORE_READ_INTO(&entry->destination, attr, grh.dgid);
  } else {
    entry->destination[0] = BPF_CORE_READ(attr, ib.dlid);
  }
  ask_driver(ah, entry);
  count_call(&entry->owner, entry->device, AH_CREATES, 0);

  const __u64 key = (__u64)ah;
  // The address is in use again, so the last AH there was destroyed unseen.
  if (bpf_map_delete_elem(&ah_live, &key) == 0) COUNT_LOSS(corrections);
  if (bpf_map_update_elem(&ah_live, &key, entry, BPF_ANY) != 0) {
    COUNT_LOSS(dropped_ahs);
  }
}

SEC("fexit/rdma_create_user_ah")
int BPF_PROG(ah_user_create, struct ib_pd* pd, struct rdma_ah_attr* attr,
             void* udata, struct ib_ah* ah) {
  if (!on_duty() || is_error_pointer(ah)) return 0;
  struct live_ah entry = {};
  record_owner(current_task(), &entry.owner);
  track(ah, attr, &entry);
  return 0;
}

// Users' failures are counted here, as some come before the core is called: a
// cgroup's rdma.max is one.
SEC("fexit/ib_uverbs_create_ah")
int BPF_PROG(ah_user_failure, struct uverbs_attr_bundle* attrs, int result) {
  if (result >= 0 || !on_duty()) return 0;
  struct ib_device* device = BPF_CORE_READ(attrs, ufile, ucontext, device);
  if (!device) return 0;
  struct traced_owner owner;
  record_owner(current_task(), &owner);
  count_call(&owner, BPF_CORE_READ(device, index), AH_FAILURES, -result);
  return 0;
}

SEC("fexit/rdma_create_ah")
int BPF_PROG(ah_kern_create, struct ib_pd* pd, struct rdma_ah_attr* attr,
             __u32 flags, struct ib_ah* ah) {
  if (!on_duty()) return 0;
  struct live_ah entry = {};
  if (is_error_pointer(ah)) {
    // The verifier allows no arithmetic on what it takes for a pointer.
    long error = 0;
    bpf_probe_read_kernel(&error, sizeof(error), &ctx[3]);
    count_call(&entry.owner, BPF_CORE_READ(pd, device, index), AH_FAILURES,
               -error);
  } else {
    track(ah, attr, &entry);
  }
  return 0;
}

// On entry, because by the exit the address may belong to a new AH. Should the
// driver refuse, the next audit puts the AH back.
SEC("fentry/rdma_destroy_ah_user")
int BPF_PROG(ah_destroy, struct ib_ah* ah) {
  if (!on_duty()) return 0;
  const __u64 key = (__u64)ah;
  struct traced_owner owner = {};
  const struct live_ah* entry = bpf_map_lookup_elem(&ah_live, &key);
  if (entry) {
    owner = entry->owner;
    bpf_map_delete_elem(&ah_live, &key);
  } else if (BPF_CORE_READ(ah, uobject)) {
    infer_owner(ah, current_task(), &owner);
  }
  count_call(&owner, BPF_CORE_READ(ah, device, index), AH_DESTROYS, 0);
  if (driver_of(ah) == RDMA_DRIVER_EFA) {
    const __u64 thread = bpf_get_current_pid_tgid();
    bpf_map_update_elem(&ah_destroying, &thread, &owner, BPF_ANY);
  }
  return 0;
}

static __always_inline __u32 efa_index(const unsigned long long* argument) {
  char* edev = NULL;
  bpf_probe_read_kernel(&edev, sizeof(edev), argument);
  struct ib_device* device =
      (void*)(edev - bpf_core_field_offset(struct efa_dev, edev));
  return BPF_CORE_READ(device, index);
}

SEC("fexit/efa_com_create_ah")
int BPF_PROG(ah_efa_create, void* edev, void* params, void* out, int result) {
  if (result != 0 || !on_duty()) return 0;
  struct traced_owner owner;
  record_owner(current_task(), &owner);
  count_call(&owner, efa_index(&ctx[0]), AH_EFA_CREATES, 0);
  return 0;
}

SEC("fexit/efa_com_destroy_ah")
int BPF_PROG(ah_efa_destroy, void* edev, void* params, int result) {
  if (!on_duty()) return 0;
  const __u64 thread = bpf_get_current_pid_tgid();
  struct traced_owner owner;
  const struct traced_owner* noted =
      bpf_map_lookup_elem(&ah_destroying, &thread);
  if (noted) {
    owner = *noted;
    bpf_map_delete_elem(&ah_destroying, &thread);
  } else {  // The driver is undoing a create.
    record_owner(current_task(), &owner);
  }
  if (result == 0) {
    count_call(&owner, efa_index(&ctx[0]), AH_EFA_DESTROYS, 0);
  } else {
    count_call(&owner, efa_index(&ctx[0]), AH_EFA_FAILED_DESTROYS, 0);
  }
  return 0;
}

// The audit. It can take none of the kernel's locks, so it walks each uverbs
// file's table of handles, which is safe under RCU and keeps its order as
// objects come and go.

// The most handles in one run, after which the CPU is given up.
#define HANDLES_PER_RUN 1024

#define XA_RETRY_ENTRY ((256 << 2) | 2)
#define XA_MAX_DEPTH 8

struct walk {
  struct ib_uverbs_file* file;
  struct task_struct* holder;
  struct cursor cursor;
  bool first_audit;
};

static __always_inline bool is_xa_node(__u64 entry) {
  return (entry & 3) == 2 && entry > 4096;
}

static __always_inline bool holds_ah(struct ib_uobject* handle,
                                     struct ib_ah* ah) {
  return ah && BPF_CORE_READ(handle, object) == ah &&
         BPF_CORE_READ(handle, uapi_object, id) == UVERBS_OBJECT_AH;
}

// The core sets usecnt to -1 before it calls rdma_destroy_ah_user, and clears
// `object` before it lets go. So if this holds, ah_destroy has yet to run.
static __always_inline bool is_at_rest(struct ib_uobject* handle,
                                       struct ib_ah* ah) {
  return BPF_CORE_READ(handle, usecnt.counter) >= 0 && holds_ah(handle, ah);
}

static __always_inline void audit_object(const struct walk* walk,
                                         struct ib_uobject* handle) {
  struct ib_ah* ah = BPF_CORE_READ(handle, object);
  if (!is_at_rest(handle, ah)) return;
  const __u64 key = (__u64)ah;
  struct live_ah* known = bpf_map_lookup_elem(&ah_live, &key);
  if (known) {
    known->last_audit = walk->cursor.audit;
    // It may have been recorded before the efa module's types were known.
    if (!(known->flags & AH_HAS_SLOT) && driver_of(ah) == RDMA_DRIVER_EFA) {
      ask_driver(ah, known);
    }
    return;
  }

  struct live_ah entry = {.created_ns = bpf_ktime_get_boot_ns(),
                          .device = BPF_CORE_READ(ah, device, index),
                          .flags = AH_ADOPTED,
                          .last_audit = walk->cursor.audit};
  infer_owner(ah, walk->holder, &entry.owner);
  ask_driver(ah, &entry);
  const bool added =
      bpf_map_update_elem(&ah_live, &key, &entry, BPF_NOEXIST) == 0;
  // Adding first and looking second leaves no moment for a destroy to slip by.
  const bool at_rest = is_at_rest(handle, ah);
  known = bpf_map_lookup_elem(&ah_live, &key);
  if (!added) {
    if (at_rest && !known) COUNT_LOSS(left_out);
  } else if (at_rest) {
    if (!walk->first_audit) COUNT_LOSS(corrections);
  } else if (known && (known->flags & AH_ADOPTED)) {
    bpf_map_delete_elem(&ah_live, &key);
  }
}

static long audit_next_handle(__u32 unused, struct walk* walk) {
  struct ib_uverbs_file* file = walk->file;
  const __u64 index = walk->cursor.next_handle;
  const __u64 fan_out = bpf_core_field_size(struct xa_node, slots) / 8;
  __u64 entry = (__u64)BPF_CORE_READ(file, idr.xa_head);
  // A table with only handle 0 has no node.
  __u64 end = 1;
  __u64 shift = 0;
  for (int depth = 0; depth < XA_MAX_DEPTH && is_xa_node(entry); ++depth) {
    struct xa_node* node = (void*)(entry - 2);
    shift = BPF_CORE_READ(node, shift) & 63;
    if (depth == 0) end = fan_out << shift;
    bpf_probe_read_kernel(&entry, sizeof(entry),
                          (char*)node +
                              bpf_core_field_offset(struct xa_node, slots) +
                              8 * ((index >> shift) & (fan_out - 1)));
  }
  if (index >= end) {
    walk->cursor.done = true;
    return 1;
  }
  if (entry == XA_RETRY_ENTRY) return 0;
  // An empty slot high in the tree is passed in one step.
  walk->cursor.next_handle = ((index >> shift) + 1) << shift;
  if (entry != 0 && (entry & 3) == 0) audit_object(walk, (void*)entry);
  return 0;
}

// Goes by the device's name. To follow another driver's private_data, even with
// reads that cannot fault, could touch its registers.
static __always_inline bool is_uverbs_file(struct file* file) {
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFCHR) return false;
  char name[7] = {};
  bpf_probe_read_kernel_str(name, sizeof(name),
                            BPF_CORE_READ(inode, i_cdev, kobj.parent, name));
  return name[0] == 'u' && name[1] == 'v' && name[2] == 'e' && name[3] == 'r' &&
         name[4] == 'b' && name[5] == 's';
}

// Returns 1 to be run again for the same file. However many descriptors and
// processes share a file, it has one cursor and is walked once.
SEC("iter/task_file")
int ah_audit(struct bpf_iter__task_file* ctx) {
  struct file* file = ctx->file;
  struct task_struct* task = ctx->task;
  if (!file || !task || !is_uverbs_file(file)) return 0;
  const __u64 key = (__u64)BPF_CORE_READ(file, private_data);
  const struct ah_control* control = only_value(&ah_control);
  if (!key || !control) return 0;

  struct walk walk = {.file = (void*)key,
                      .holder = task,
                      .cursor.audit = control->audit,
                      .first_audit = control->audits_finished == 0};
  const struct cursor* saved = bpf_map_lookup_elem(&ah_cursors, &key);
  if (saved && saved->audit == walk.cursor.audit) walk.cursor = *saved;
  if (walk.cursor.done) return 0;
  bpf_loop(HANDLES_PER_RUN, audit_next_handle, &walk, 0);
  if (bpf_map_update_elem(&ah_cursors, &key, &walk.cursor, BPF_ANY) != 0) {
    COUNT_LOSS(left_out);
    return 0;
  }
  return walk.cursor.done ? 0 : 1;
}

// Run by the agent for a user's AH that the audit did not come across. That is
// no proof that it is gone: a mapping alone, or a process that is exiting, can
// hold its file. Returns 1 if the AH exists.
SEC("raw_tp")
int ah_verify(struct bpf_raw_tracepoint_args* ctx) {
  const __u64 key = ctx->args[0];
  const __u64 created_ns = ctx->args[1];
  struct ib_ah* ah = (void*)key;
  const bool exists = holds_ah(BPF_CORE_READ(ah, uobject), ah);
  const struct live_ah* entry = bpf_map_lookup_elem(&ah_live, &key);
  if (!entry || entry->created_ns != created_ns) return 0;
  if (exists) return 1;
  if (bpf_map_delete_elem(&ah_live, &key) == 0) COUNT_LOSS(corrections);
  return 0;
}
