// The maps that ah.bpf.c shares with the agent. This header is C as well as
// C++. No structure has padding.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_MAPS_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_MAPS_H_

#include "agent/traced_owner.h"

// Pinned maps outlive the agent. Raise this with any change to what they hold.
enum { AH_MAPS_VERSION = 1 };

enum ah_flag {
  // An audit found it, so it was made some time before `created_ns`.
  AH_ADOPTED = 1,
  AH_HAS_DESTINATION = 2,
  AH_HAS_SLOT = 4,
};

// A value of "ah_live", whose keys are the addresses of struct ib_ah.
struct live_ah {
  struct traced_owner owner;
  __u64 created_ns;      // CLOCK_BOOTTIME.
  __u64 destination[2];  // A GID or a LID.
  __u32 device;
  __u32 slot;  // EFA's number for it.
  __u32 flags;
  __u32 last_audit;  // The latest that came across it.
};

// A key of "ah_calls". Only the agent writes "ah_reported", which holds each
// value as it was when last reported.
struct ah_caller {
  struct traced_owner owner;
  __u32 device;
  __u32 error;  // 0 for all but AH_FAILURES.
};

enum ah_call {
  AH_CREATES,
  AH_DESTROYS,
  AH_EFA_CREATES,
  AH_EFA_DESTROYS,
  AH_EFA_FAILED_DESTROYS,
  AH_FAILURES,
  AH_CALL_KINDS,
};

struct ah_call_counts {
  __u64 of[AH_CALL_KINDS];
};

// The one value of "ah_losses".
struct ah_losses {
  __u64 dropped_calls;  // No room in "ah_calls".
  __u64 dropped_ahs;    // No room in "ah_live" for a new AH.
  __u64 left_out;       // The same for one that an audit found.
  __u64 corrections;  // Entries added or removed for an event that was missed.
};

// The one value of "ah_control", which only the agent writes.
struct ah_control {
  // Of the programs that count. During an upgrade, two sets are attached.
  __u64 generation;
  __u64 began_ns;
  __u64 reported_ns;
  struct ah_losses reported_losses;
  __u32 audit;  // The number of the latest.
  __u32 audits_finished;
};

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_MAPS_H_
