// Follows connections through the rdma_cma and ib_cma tracepoints. Their
// pointers are never null, but newer verifiers do not take that on trust.

#include <asm-generic/errno.h>

#include "agent/sources/bpf/cm/cm_maps.h"
#include "agent/sources/bpf/summary/summary.bpf.h"
// After the types that it needs.
#include <bpf/bpf_endian.h>

char LICENSE[] SEC("license") = "GPL";

enum { AF_INET = 2 };

// User space sees these numbers, so they do not change.
enum {
  ADDR_ERROR = 1,
  ROUTE_RESOLVED = 2,
  ROUTE_ERROR = 3,
  CONNECT_REQUEST = 4,
  CONNECT_RESPONSE = 5,
  CONNECT_ERROR = 6,
  UNREACHABLE = 7,
  REJECTED = 8,
  ESTABLISHED = 9,
  DISCONNECTED = 10,
  DEVICE_REMOVAL = 11,
};

enum rdma_cm_event_type { RDMA_CM_EVENT_ADDR_RESOLVED };

struct rdma_cm_event {
  enum rdma_cm_event_type event;
  int status;
} KERNEL_TYPE;

// Not the kernel's type: the part that sockaddr_in, _in6 and _ib have in
// common.
struct socket_address {
  __u16 family;
  __u16 port;
  __u32 ipv4;
  __u32 ipv6[4];
};

struct rdma_addr {
  struct socket_address dst_addr;
} KERNEL_TYPE;

struct rdma_route {
  struct rdma_addr addr;
} KERNEL_TYPE;

struct rdma_cm_id {
  struct ib_device* device;
  struct rdma_route route;
} KERNEL_TYPE;

struct ib_cm_id {
  void* context;
  struct ib_device* device;
} KERNEL_TYPE;

struct rdma_id_private {
  struct rdma_cm_id id;
  union {
    struct ib_cm_id* ib;
  } KERNEL_TYPE cm_id;
  struct rdma_restrack_entry res;
} KERNEL_TYPE;

DEFINE_TALLY(struct cm_fact, 16384, CM_PROBES)

enum stage {
  // It may connect next. On iWARP, no tracepoint says that it has.
  RESOLVED,
  CONNECTING,
  ACCEPTING,
};

struct handshake {
  struct cm_party party;
  enum stage stage;
  __u64 start_ns;
};

// By the address of the rdma_id_private, until its outcome or its end.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 32768);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u64);
  __type(value, struct handshake);
} handshakes SEC(".maps");

// icm_mad_send_err names no connection, but its thread goes straight on to tell
// the connection. Until then its status waits here, by thread. Whoever erases
// an entry counts it, and the agent takes those that no connection claims.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1024);
  __type(key, __u64);
  __type(value, __u32);
} mad_errors SEC(".maps");

static __always_inline __u32 index_of(struct ib_device* device) {
  return device ? BPF_CORE_READ(device, index) : NO_DEVICE;
}

// Most events come in kernel workers, so the current task says nothing.
static void record_party(struct rdma_id_private* id, struct cm_party* party) {
  if (BPF_CORE_READ(id, res.user)) {
    record_owner(BPF_CORE_READ(id, res.task), &party->process);
  } else {
    bpf_probe_read_kernel_str(party->module, sizeof(party->module),
                              BPF_CORE_READ(id, res.kern_name));
  }
}

static void record_peer(struct rdma_id_private* id, struct cm_fact* fact) {
  struct socket_address peer;
  bpf_core_read(&peer, sizeof(peer), &id->id.route.addr.dst_addr);
  if (peer.family == AF_INET) {
    fact->peer[2] = bpf_htonl(0xffff);
    fact->peer[3] = peer.ipv4;
  } else {
    __builtin_memcpy(fact->peer, peer.ipv6, sizeof(fact->peer));
  }
}

static __noinline void count(struct cm_fact* fact, enum cm_what what,
                             int detail) {
  fact->what = what;
  fact->detail = detail;
  tally_add(fact);
}

static void claim_mad_error(struct cm_fact* fact) {
  const __u64 thread = bpf_get_current_pid_tgid();
  const __u32* waiting = bpf_map_lookup_elem(&mad_errors, &thread);
  if (!waiting) return;
  const __u32 status = *waiting;
  if (bpf_map_delete_elem(&mad_errors, &thread) == 0) {
    count(fact, CM_MAD_ERROR, status);
  }
}

static void begin(struct rdma_id_private* id, const struct cm_fact* fact,
                  enum stage stage) {
  const struct handshake handshake = {fact->party, stage, bpf_ktime_get_ns()};
  if (bpf_map_update_elem(&handshakes, &id, &handshake, BPF_ANY) != 0) {
    count_drop(CM_PROBES);
  }
}

static __always_inline void describe(struct rdma_id_private* id,
                                     struct cm_fact* fact) {
  fact->device = index_of(BPF_CORE_READ(id, id.device));
  record_party(id, &fact->party);
}

static __always_inline int attempt(struct rdma_id_private* id) {
  if (!id) return 0;
  struct cm_fact fact = {};
  count_run(CM_PROBES);
  describe(id, &fact);
  begin(id, &fact, CONNECTING);
  count(&fact, CM_ATTEMPT, 0);
  return 0;
}

SEC("tp_btf/cm_send_req")
int BPF_PROG(on_cm_send_req, struct rdma_id_private* id) { return attempt(id); }

SEC("tp_btf/cm_send_sidr_req")
int BPF_PROG(on_cm_send_sidr_req, struct rdma_id_private* id) {
  return attempt(id);
}

// Ends the id's handshake, so that no attempt has two outcomes.
static __always_inline void conclude(struct rdma_id_private* id,
                                     struct cm_fact* fact, int event,
                                     int status) {
  // A user-space client has no QP in the kernel's id, and so gets the former.
  const bool success = event == CONNECT_RESPONSE || event == ESTABLISHED;
  enum stage stage = RESOLVED;
  __u64 start_ns = 0;
  const struct handshake* handshake = bpf_map_lookup_elem(&handshakes, &id);
  if (handshake) {
    stage = handshake->stage;
    start_ns = handshake->start_ns;
    fact->party = handshake->party;
    bpf_map_delete_elem(&handshakes, &id);
  } else if (event != ADDR_ERROR && event != ROUTE_ERROR) {
    return;
  }

  if (stage == ACCEPTING) {
    if (success) count(fact, CM_ACCEPT, 0);
    return;
  }
  if (stage == RESOLVED) {
    if (event == DEVICE_REMOVAL) return;
    count(fact, CM_ATTEMPT, 0);
  }
  if (success) {
    count(fact, CM_SUCCESS, 0);
    if (stage == RESOLVED) return;
    count(fact, CM_CONNECT_TIME,
          bucket_of(microseconds_since(start_ns), CM_CONNECT_BUCKETS));
    return;
  }
  record_peer(id, fact);
  if (event == REJECTED) {
    count(fact, CM_REJECT, status);
  } else {
    count(fact, status == -ETIMEDOUT ? CM_TIMEOUT : CM_ERROR, 0);
  }
}

SEC("tp_btf/cm_event_handler")
int BPF_PROG(on_cm_event_handler, struct rdma_id_private* id,
             struct rdma_cm_event* cm_event) {
  if (!id || !cm_event) return 0;
  const int event = BPF_CORE_READ(cm_event, event);
  const int status = BPF_CORE_READ(cm_event, status);
  struct cm_fact fact = {};
  count_run(CM_PROBES);
  describe(id, &fact);
  if ((event == UNREACHABLE || event == DISCONNECTED) && status == -ETIMEDOUT) {
    claim_mad_error(&fact);
  }
  switch (event) {
    case ROUTE_RESOLVED:
      begin(id, &fact, RESOLVED);
      break;
    case CONNECT_REQUEST:
      begin(id, &fact, ACCEPTING);
      break;
    case ADDR_ERROR:
    case ROUTE_ERROR:
    case CONNECT_RESPONSE:
    case CONNECT_ERROR:
    case UNREACHABLE:
    case REJECTED:
    case ESTABLISHED:
    case DEVICE_REMOVAL:
      conclude(id, &fact, event, status);
      break;
  }
  return 0;
}

SEC("tp_btf/cm_id_destroy")
int BPF_PROG(on_cm_id_destroy, struct rdma_id_private* id) {
  if (!id) return 0;
  const __u64 key = (__u64)id;
  count_run(CM_PROBES);
  const struct handshake* handshake = bpf_map_lookup_elem(&handshakes, &key);
  if (!handshake) return 0;
  if (handshake->stage == CONNECTING) {
    struct cm_fact fact = {handshake->party,
                           index_of(BPF_CORE_READ(id, id.device))};
    count(&fact, CM_ABANDONED, 0);
  }
  bpf_map_delete_elem(&handshakes, &key);
  return 0;
}

static __always_inline int duplicate(struct ib_cm_id* ib_id) {
  if (!ib_id) return 0;
  struct cm_fact fact = {.device = index_of(BPF_CORE_READ(ib_id, device))};
  count_run(CM_PROBES);
  // The context is an rdma_id_private only if it points back.
  struct rdma_id_private* id = BPF_CORE_READ(ib_id, context);
  if (BPF_CORE_READ(id, cm_id.ib) == ib_id) record_party(id, &fact.party);
  count(&fact, CM_DUPLICATE, 0);
  return 0;
}

SEC("tp_btf/icm_send_dup_req")
int BPF_PROG(on_icm_send_dup_req, struct ib_cm_id* id) { return duplicate(id); }

SEC("tp_btf/icm_send_dup_rep")
int BPF_PROG(on_icm_send_dup_rep, struct ib_cm_id* id) { return duplicate(id); }

SEC("tp_btf/icm_staleconn_err")
int BPF_PROG(on_icm_staleconn_err) {
  struct cm_fact fact = {.device = NO_DEVICE};
  count_run(CM_PROBES);
  count(&fact, CM_STALE, 0);
  return 0;
}

SEC("tp_btf/icm_mad_send_err")
int BPF_PROG(on_icm_mad_send_err, int state, __u32 status) {
  const __u64 thread = bpf_get_current_pid_tgid();
  struct cm_fact unowned = {.device = NO_DEVICE};
  count_run(CM_PROBES);
  claim_mad_error(&unowned);  // The thread's last one.
  if (bpf_map_update_elem(&mad_errors, &thread, &status, BPF_ANY) != 0) {
    count(&unowned, CM_MAD_ERROR, status);
  }
  return 0;
}
