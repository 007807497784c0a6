// What cm.bpf.c and the agent share. This header is C as well as C++.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_MAPS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_MAPS_H_

#include "agent/sources/bpf/summary/summary_maps.h"
#include "agent/traced_owner.h"

enum { CM_PROBES };

enum { CM_CONNECT_BUCKETS = 29 };  // To 2^27 microseconds.

enum cm_what {
  // In the order of the counters of the scope "cm".
  CM_ATTEMPT,
  CM_SUCCESS,
  CM_REJECT,  // The detail is the reason, or a negative errno on iWARP.
  CM_TIMEOUT,
  CM_ERROR,
  CM_ABANDONED,
  CM_ACCEPT,
  CM_DUPLICATE,
  CM_STALE,
  CM_CONNECT_TIME,  // The detail is a bucket.

  CM_MAD_ERROR,  // The detail is an ib_wc_status.
};

// Whose a connection is: a process's, a module's or, if neither, unknown.
struct cm_party {
  struct traced_owner process;
  char module[MODULE_NAME_BYTES];
};

// It has no padding, as it is a key.
struct cm_fact {
  struct cm_party party;
  __u32 device;
  __u16 what;
  __s16 detail;
  // Only for failures. An IPv4 address is mapped to IPv6.
  __u32 peer[4];
};

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_CM_CM_MAPS_H_
