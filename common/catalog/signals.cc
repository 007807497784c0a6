// The vocabulary that all drivers share.

#include "common/catalog/catalog.h"

namespace rdmascope {
namespace {

constexpr CounterKind kCount = CounterKind::kCumulative;
constexpr CounterKind kLevel = CounterKind::kGauge;

constexpr SignalInfo kSignals[] = {
    {"tx_bytes", kCount, "bytes", "Data sent."},
    {"rx_bytes", kCount, "bytes", "Data received."},
    {"tx_packets", kCount, "packets", "Packets sent."},
    {"rx_packets", kCount, "packets", "Packets received."},

    {"ecn_marked", kCount, "packets",
     "Packets that arrived with a congestion mark."},
    {"cnp_sent", kCount, "packets",
     "Congestion notifications sent: traffic to this port is congested."},
    {"cnp_received", kCount, "packets",
     "Congestion notifications received: this port is told to slow down."},
    {"cnp_ignored", kCount, "packets",
     "Congestion notifications received and not acted on."},
    {"pause_sent", kCount, "frames",
     "Pause frames sent: this host cannot keep up."},
    {"pause_received", kCount, "frames",
     "Pause frames received: the network holds this host back."},
    {"pause_sent_seconds", kCount, "seconds",
     "Time that this port paused its peer, summed over priorities."},
    {"pause_received_seconds", kCount, "seconds",
     "Time that this port was paused, summed over priorities."},
    {"xmit_wait", kCount, "ticks",
     "Device ticks in which data waited and none was sent."},

    {"retransmits", kCount, "events",
     "Retransmissions. Some drivers count packets, others rounds."},
    {"timeouts", kCount, "events",
     "Acknowledgements that did not come in time."},
    {"out_of_sequence", kCount, "events", "Gaps in the requests that arrived."},
    {"sequence_naks", kCount, "events",
     "Gaps that a peer reported or implied in what was sent to it."},
    {"duplicate_requests", kCount, "requests", "Requests that arrived again."},
    {"rnr_sent", kCount, "events",
     "Requests that found no receive buffer: an application here is slow."},
    {"rnr_received", kCount, "events",
     "Receiver-not-ready answers: an application on a peer is slow."},
    {"retries_exceeded", kCount, "events",
     "Queue pairs that failed after their last transport retry."},
    {"rnr_retries_exceeded", kCount, "events",
     "Queue pairs that failed after their last receiver-not-ready retry."},
    {"unresponsive_peers", kCount, "events",
     "Times that a peer was found not to respond."},
    {"impaired_peers", kCount, "events",
     "Times that the path to a peer was found to be impaired."},
    {"tx_drops", kCount, "packets", "Outgoing packets dropped."},
    {"rx_drops", kCount, "packets", "Incoming packets dropped."},
    {"cm_rejects_sent", kCount, "messages",
     "Connections that this port rejected."},
    {"cm_rejects_received", kCount, "messages",
     "Connections that peers rejected."},
    {"cm_retries", kCount, "messages",
     "Connection manager messages sent again."},

    {"link_rate", kLevel, "bytes/s", "The negotiated speed of the link."},
    {"port_state", kLevel, "state",
     "1 is down, 2 initializing, 3 armed and 4 active."},
    {"link_downs", kCount, "events",
     "Times that the link went down, as the device counts them."},
    {"link_recoveries", kCount, "events",
     "Times that the link retrained and stayed up."},
    {"port_down_events", kCount, "events",
     "Times that the port stopped being active, as the kernel announced them."},
    {"symbol_errors", kCount, "errors", "Errors in the line's coding."},
    {"physical_errors", kCount, "packets", "Packets that arrived damaged."},
    {"icrc_errors", kCount, "packets",
     "Packets that failed their end-to-end checksum."},

    {"fatal_errors", kCount, "errors",
     "Errors that the device counts as fatal."},
    {"device_fatal_events", kCount, "events",
     "Failures of the whole device that the kernel announced."},
    {"command_errors", kCount, "errors",
     "Firmware commands that failed or never completed."},
    {"allocation_errors", kCount, "errors",
     "Verbs objects that could not be created, for any reason."},

    {"ah_creates", kCount, "calls", "Address handles made."},
    {"ah_destroys", kCount, "calls", "Address handles destroyed."},
    {"ah_failures", kCount, "calls",
     "Address handles that could not be made. The instance is the errno."},
    {"cq_allocation_failures", kCount, "calls",
     "Kernel completion queues that could not be made."},
    {"cq_schedules", kCount, "events",
     "Times that an interrupt put a kernel completion queue up for polling."},
    {"cq_reschedules", kCount, "events",
     "Times that polling a kernel completion queue used up its budget."},
    {"cq_polls", kCount, "events",
     "Polls of kernel completion queues. User-space polling is not visible."},
    {"cq_completions", kCount, "completions", "What those polls found."},
    {"cm_attempts", kCount, "connections",
     "Connections that this host tried to make."},
    {"cm_successes", kCount, "connections", "Those that were made."},
    {"cm_rejects", kCount, "connections", "Those that the peer rejected."},
    {"cm_timeouts", kCount, "connections", "Those that got no answer."},
    {"cm_errors", kCount, "connections",
     "Those that failed in another way, such as with no route."},
    {"cm_peer_failures", kCount, "connections",
     "Failed connections to the peers that fail most. The instance is the "
     "address."},
    {"cm_duplicates", kCount, "messages",
     "Connection requests and replies that arrived again."},
    {"cm_stale_connections", kCount, "connections",
     "Requests that clashed with an earlier connection."},
    {"cm_mad_send_errors", kCount, "messages",
     "Connection manager messages that could not be delivered. The instance "
     "is the status."},

    {"ah", kLevel, "objects", "Live address handles."},
    {"ah_slots", kLevel, "slots",
     "Distinct AH numbers in use on an EFA device: what runs out there."},
    {"qp", kLevel, "objects", "Live queue pairs."},
    {"cq", kLevel, "objects", "Live completion queues."},
    {"mr", kLevel, "objects", "Live memory regions."},
    {"mr_bytes", kLevel, "bytes", "The size of live memory regions."},
    {"pd", kLevel, "objects", "Live protection domains."},
    {"srq", kLevel, "objects", "Live shared receive queues."},
    {"cm_id", kLevel, "objects", "Live connection manager ids."},
    {"context", kLevel, "objects", "Open device contexts."},
};

}  // namespace

std::span<const SignalInfo> Signals() { return kSignals; }

const SignalInfo* FindSignal(absl::string_view name) {
  for (const SignalInfo& signal : kSignals) {
    if (signal.name == name) return &signal;
  }
  return nullptr;
}

}  // namespace rdmascope
