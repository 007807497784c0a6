#include "common/catalog/meaning_tables.h"

#include "common/protocol.h"

namespace rdmascope::catalog {
namespace {

constexpr Meaning kEfa[] = {
    {"send_bytes", "Data sent by send requests."},
    {"recv_bytes", "Data that arrived in receive buffers."},
    {"send_wrs", "Send requests."},
    {"recv_wrs", "Receive requests."},
    {"rdma_read_bytes", "Data that this port fetched by RDMA reads."},
    {"rdma_read_resp_bytes", "Data sent in answer to peers' RDMA reads."},
    {"rdma_write_bytes", "Data that this port sent by RDMA writes."},
    {"rdma_write_recv_bytes", "Data that peers wrote here by RDMA writes."},
    {"rdma_read_wr_err", "RDMA reads that failed."},
    {"rdma_write_wr_err", "RDMA writes that failed."},
    {"retrans_bytes, tx_rdma_retx_bytes", "Data sent again."},
    {"submitted_cmds",
     "Commands given to the firmware. Reading counters takes some."},
    {"completed_cmds", "Commands that the firmware completed."},
    {"cmds_err", "Firmware commands that failed."},
    {"no_completion_cmds", "Firmware commands that never completed."},
    {"keep_alive_rcvd", "The device's heartbeats. They stop if it hangs."},
    {"create_ah_err",
     "Address handles that could not be made, for any reason."},
    {"create_qp_err", "Queue pairs that could not be made."},
    {"create_cq_err", "Completion queues that could not be made."},
    {"alloc_pd_err", "Protection domains that could not be made."},
    {"reg_mr_err, alloc_mr_err, get_dma_mr_err",
     "Memory regions that could not be made."},
    {"alloc_ucontext_err", "Times that a process could not open the device."},
    {"mmap_err",
     "Times that device memory could not be mapped into a process."},
};

// What was asked of whom, under each driver's names.
constexpr Meaning kRequests[] = {
    {"rdma_read_wrs, tx_read_req, OutRdmaReads, iwOutRdmaReads",
     "RDMA reads that this port asked for."},
    {"rdma_write_wrs, tx_write_req, OutRdmaWrites, iwOutRdmaWrites",
     "RDMA writes that this port sent."},
    {"tx_send_req, OutRdmaSends, iwOutRdmaSends, rdma_sends",
     "Send requests that this port made."},
    {"tx_atomic_req, Tx atomics",
     "Atomic operations that this port asked for."},
    {"rx_read_requests, rx_read_req, InRdmaReads, iwInRdmaReads",
     "RDMA reads that peers asked for."},
    {"rx_write_requests, rx_write_req, InRdmaWrites, iwInRdmaWrites",
     "RDMA writes that peers sent."},
    {"rx_send_requests, rx_send_req, InRdmaSends, iwInRdmaSends, rdma_recvs",
     "Send requests that arrived."},
    {"rx_atomic_requests, rx_atomic_req, Rx atomics",
     "Atomic operations that peers asked for."},
    {"tx_read_resp", "Answers sent to RDMA reads."},
    {"rx_read_resp", "Answers received to RDMA reads."},
    {"tx_reqs_cnt", "Requests sent."},
    {"dup_rx_requests", "Requests that arrived again."},
    {"req_rx_dup_response", "Answers that arrived again."},
    {"rx_dct_connect",
     "Requests to connect to a dynamically connected target."},
    {"RdmaBnd, iwRdmaBnd", "Memory windows bound."},
    {"RdmaInv, iwRdmaInv", "Memory keys invalidated."},
    {"ord limit count",
     "Times that the limit on outgoing reads in flight was reached."},
    {"ird limit count",
     "Times that the limit on incoming reads in flight was reached."},
    {"ack_deferred",
     "Acknowledgements whose handling was put off. It is no error."},
};

// The requester begins an operation, and the responder serves it.
constexpr Meaning kFailures[] = {
    {"req_cqe_error, req_rx_cqe_err",
     "Requests from this port that completed with an error."},
    {"resp_cqe_error, resp_rx_cqe_err",
     "Incoming requests that completed with an error."},
    {"req_cqe_flush_error, req_rx_cqe_flush",
     "Requests flushed, as their queue pair was in the error state."},
    {"resp_cqe_flush_error, resp_rx_cqe_flush",
     "Receives flushed, as their queue pair was in the error state."},
    {"nak_inv_req, req_remote_invalid_request, remote_invalid_req_err, "
     "req_rx_rmt_req_err",
     "Requests that a peer refused as invalid."},
    {"nak_access_error, req_remote_access_errors, remote_access_err, "
     "req_rx_rmt_acc_err",
     "Requests that a peer refused for a wrong key, range or right."},
    {"nak_opp_error, remote_op_err, req_rx_oper_err",
     "Requests that a peer could not carry out."},
    {"nak_inv_read", "Negative acknowledgements for an invalid read."},
    {"requester_readresp_psn_mismatch",
     "Answers to reads that had an unexpected sequence number."},
    {"bad_resp_err, req_rx_inval_pkts",
     "Answers from a peer that were invalid."},
    {"requestor_local_prot_error, local_protection_err, req_tx_loc_acc_err",
     "Requests that named local memory which they may not use."},
    {"local_qp_op_err, req_tx_loc_oper_err",
     "Requests that failed in the local queue pair."},
    {"mem_mgmt_op_err, req_tx_mem_mgmt_err",
     "Operations on memory keys or windows that failed."},
    {"req_tx_loc_sgl_inv_err, resp_tx_loc_sgl_inv_err",
     "Work requests with an invalid list of buffers."},
    {"responder_local_len_error, resp_local_length_error, res_length_mismatch, "
     "resp_rx_loc_len_err",
     "Incoming requests of a wrong length."},
    {"res_exceed_max", "Incoming requests over the greatest length allowed."},
    {"res_exceeds_wqe",
     "Incoming sends that were larger than their receive buffer."},
    {"responder_rem_access_error, resp_remote_access_errors, "
     "resp_tx_rmt_acc_err",
     "Incoming requests refused for a wrong key, range or right."},
    {"res_rx_invalid_rkey, res_tx_invalid_rkey, res_invalid_dup_rkey",
     "Incoming requests with an invalid remote key."},
    {"res_rx_domain_err, res_tx_domain_err",
     "Incoming requests for memory of another protection domain."},
    {"res_rx_no_perm, res_tx_no_perm",
     "Incoming requests that lacked the right of access."},
    {"res_rx_range_err, res_tx_range_err",
     "Incoming requests beyond the bounds of their memory region."},
    {"res_opcode_err, res_unsup_opcode",
     "Incoming requests with a wrong or unsupported opcode."},
    {"resp_rx_inval_request, resp_tx_rmt_inval_req_err",
     "Incoming requests refused as invalid."},
    {"responder_local_qp_error, resp_rx_loc_oper_err, resp_tx_rmt_oper_err",
     "Incoming requests that this port could not carry out."},
    {"responder_malformed_wqe, res_wqe_format_err",
     "Incoming requests that met a malformed receive request."},
    {"res_irrq_oflow, resp_rx_outof_atomic",
     "Incoming reads or atomic operations past the limit in flight."},
    {"res_unaligned_atomic",
     "Incoming atomic operations on an unaligned address."},
    {"res_rem_inv_err", "Incoming requests to invalidate a key that failed."},
    {"res_srq_err, res_srq_load_err",
     "Incoming requests that failed on a shared receive queue."},
    {"res_cmp_err, res_cq_load_err",
     "Incoming requests that failed on a completion queue."},
    {"res_mem_err, res_tx_pci_err, res_rx_pci_err",
     "Incoming requests that failed on the way to or from host memory."},
    {"resp_rx_s0_table_err",
     "Incoming requests that failed on one of the device's own tables."},
    {"resp_tx_pkt_seq_err", "Gaps that this port reported to a peer."},
    {"resp_tx_rnr_retry_err", "Receiver-not-ready answers sent."},
    {"general_hw_error", "Hardware errors of no other kind."},
    {"recoverable_errors", "Errors that the device recovered from."},
    {"tx_roce_errors", "Outgoing RoCE packets with errors."},
    {"rx_roce_errors", "Incoming RoCE packets with errors."},
    {"trp_get_mpt_err_pkt",
     "Packets whose memory region could not be looked up."},
    {"trp_get_irrl_err_pkt",
     "Packets whose outstanding read could not be looked up."},
    {"rxVlanErrors", "Incoming packets with a wrong VLAN."},
    {"InOptErrors, tcpInOptErrors", "Incoming TCP segments with bad options."},
    {"InProtoErrors, tcpInProtoErrors",
     "Incoming TCP segments that broke the protocol."},
};

constexpr Meaning kCongestion[] = {
    {"rp_cnp_ignored",
     "Congestion notifications not acted on, as when congestion control is "
     "off."},
    {"num_qps_congested",
     "Queue pairs that were slowed for congestion. It may be a level or a "
     "count."},
    {"num_qps_recovered",
     "Queue pairs that recovered from congestion. It may be a level or a "
     "count."},
    {"qp_congested_events",
     "Times that a queue pair was slowed for congestion."},
    {"qp_recovered_events",
     "Times that a queue pair recovered from congestion."},
    {"rate_inc_events", "Times that congestion control raised a sending rate."},
    {"current_rate",
     "The rate that congestion control allows. The driver states no unit."},
    {"roce_adp_retrans_to", "Timeouts of adaptive retransmission."},
    {"roce_slow_restart", "Times that sending restarted slowly."},
    {"roce_slow_restart_cnps",
     "Congestion notifications that slow restart made."},
    {"roce_slow_restart_trans", "Times that slow restart was entered."},
    {"ecn_doorbell", "Doorbells that congestion marks rang inside the device."},
    {"tx_rdma_ccl_cts_bytes, tx_rdma_ccl_cts_pkts",
     "Clear-to-send messages of collectives, sent."},
    {"rx_rdma_ccl_cts_bytes, rx_rdma_ccl_cts_pkts",
     "Clear-to-send messages of collectives, received."},
    {"tx_rdma_ccl_cts_retx_pkts", "Clear-to-send messages sent again."},
    {"tx_rdma_ccl_cts_ack_timeout",
     "Clear-to-send messages not acknowledged in time."},
    {"resp_rx_ccl_cts_outouf_seq",
     "Clear-to-send messages that arrived out of order."},
};

// Parts of a port's traffic.
constexpr Meaning kTraffic[] = {
    {"packets", "Packets that this point of a counter set saw."},
    {"bytes", "Data that this point of a counter set saw."},
    {"tx_roce_only_pkts, tx_roce_only_bytes",
     "RoCE traffic sent, without congestion notifications."},
    {"rx_roce_only_pkts, rx_roce_only_bytes",
     "RoCE traffic received, without congestion notifications."},
    {"rx_roce_good_pkts, rx_roce_good_bytes",
     "RoCE traffic received without error."},
    {"ip4InTruncatedPkts, ip6InTruncatedPkts",
     "Incoming IP packets that were cut short."},
    {"ip4InReasmRqd, ip6InReasmRqd", "Incoming IP fragments."},
    {"ip4OutSegRqd, ip6OutSegRqd",
     "Outgoing IP packets that needed fragmenting."},
    {"ip4InMcastPkts, ip6InMcastPkts, ip4InMcastOctets, ip6InMcastOctets",
     "Multicast traffic received."},
    {"ip4OutMcastPkts, ip6OutMcastPkts, ip4OutMcastOctets, ip6OutMcastOctets",
     "Multicast traffic sent."},
    {"RxUDP", "UDP packets received."},
    {"TxUDP", "UDP packets sent."},
    {"InSegs, tcpInSegs", "TCP segments received."},
    {"OutSegs, tcpOutSegs", "TCP segments sent."},
    {"rx_rc_pkt, rx_uc_pkt, rx_ud_pkt, rx_xrc_pkt",
     "Packets received on queue pairs of this type."},
    {"tx_rc_pkt, tx_uc_pkt, tx_ud_pkt, tx_xrc_pkt",
     "Packets sent on queue pairs of this type."},
};

constexpr Meaning kInsides[] = {
    {"active_pds, active_ahs, active_qps, active_rc_qps, active_ud_qps, "
     "active_srqs, active_cqs, active_mrs, active_mws",
     "Live objects of this type, as the driver counts them."},
    {"watermark_pds, watermark_ahs, watermark_qps, watermark_rc_qps, "
     "watermark_ud_qps, watermark_srqs, watermark_cqs, watermark_mrs, "
     "watermark_mws",
     "The most objects of this type that were live at once."},
    {"resize_cq_cnt", "Times that a completion queue was resized."},
    {"pacing_alerts",
     "Times that the doorbell queue grew long enough to be paced."},
    {"pacing_reschedule", "Times that the pacing of doorbells had to go on."},
    {"pacing_complete", "Times that the pacing of doorbells ended."},
    {"db_fifo_register",
     "The register that shows how full the doorbell queue is."},
    {"cq_cqe", "Completions that the device wrote."},
    {"cq_notify", "Notifications of completions."},
    {"cq_poe, trp_rx_sof, rx_buffer",
     "A figure for debugging the device, which its driver does not explain."},
};

constexpr Meaning kPma[] = {
    {"unicast_xmit_packets, port_unicast_xmit_packets",
     "Unicast packets sent."},
    {"unicast_rcv_packets, port_unicast_rcv_packets",
     "Unicast packets received."},
    {"multicast_xmit_packets, port_multicast_xmit_packets",
     "Multicast packets sent."},
    {"multicast_rcv_packets, port_multicast_rcv_packets",
     "Multicast packets received."},
    {"port_rcv_remote_physical_errors",
     "Packets that arrived marked as damaged on an earlier link."},
    {"port_rcv_switch_relay_errors",
     "Packets that a switch could not forward."},
    {"VL15_dropped", "Subnet management packets dropped for want of a buffer."},
    {"port_xmit_constraint_errors",
     "Packets not sent, for their partition key or as raw packets."},
    {"port_rcv_constraint_errors",
     "Packets refused, for their partition key or as raw packets."},
    {"local_link_integrity_errors",
     "Times that the link's physical errors passed their threshold."},
    {"excessive_buffer_overrun_errors",
     "Times that the receive buffer overran again and again."},
};

constexpr Meaning kCmTypes[] = {
    {"req", "Connection requests"},
    {"mra", "Requests for more time to answer"},
    {"rej", "Rejections of connections"},
    {"rep", "Replies to connection requests"},
    {"rtu", "Ready-to-use messages"},
    {"dreq", "Disconnection requests"},
    {"drep", "Replies to disconnection requests"},
    {"sidr_req", "Lookups of a datagram service"},
    {"sidr_rep", "Replies to lookups of a datagram service"},
    {"lap", "Requests to load an alternate path"},
    {"apr", "Replies about an alternate path"},
};

constexpr Meaning kCmFates[] = {
    {"cm_tx_msgs", "sent."},
    {"cm_rx_msgs", "received."},
    {"cm_tx_retries", "sent again."},
    {"cm_rx_duplicates", "that arrived again."},
};

constexpr Meaning kEthtool[] = {
    {"rx_prio#_discards",
     "Incoming packets of this priority that were dropped."},
    {"rx_prio#_buf_discard",
     "Incoming packets of this priority dropped for want of a buffer."},
    {"rx_prio#_cong_discard",
     "Incoming packets of this priority dropped as the host was congested."},
    {"rx_prio#_marked",
     "Incoming packets of this priority marked as the host was congested."},
    {"rx_prio#_pause_transition, rx_global_pause_transition, "
     "pfc_pri#_rx_transitions",
     "Times that the network paused or released this port."},
    {"pfc_pri#_tx_transitions",
     "Times that this port paused or released its peer."},
    {"tx_pause_storm_warning_events",
     "Times that this port kept its peer paused for long."},
    {"tx_pause_storm_error_events",
     "Times that this port paused its peer for so long that it gave up "
     "pausing."},
    {"tx_pfc_ena_frames_pri#", "Pause frames sent for this priority."},
    {"rx_pfc_ena_frames_pri#", "Pause frames received for this priority."},
    {"continuous_pause_events, continuous_roce_pause_events",
     "Times that the device found a pause to go on without end."},
    {"resume_pause_events, resume_roce_pause_events",
     "Times that such a pause ended."},
    {"link_xon_tx.nic, tx_priority_#_xon.nic", "Frames sent to end a pause."},
    {"link_xon_rx.nic, rx_priority_#_xon.nic",
     "Frames received that end a pause."},
    {"bw_in_allowance_exceeded",
     "Packets held or dropped at the instance's limit on incoming bandwidth."},
    {"bw_out_allowance_exceeded",
     "Packets held or dropped at the instance's limit on outgoing bandwidth."},
    {"pps_allowance_exceeded",
     "Packets held or dropped at the instance's limit on packets a second."},
    {"conntrack_allowance_exceeded",
     "Packets dropped at the instance's limit on tracked connections."},
    {"linklocal_allowance_exceeded",
     "Packets dropped at the limit on traffic to link-local services."},
    {"conntrack_allowance_available",
     "How many more connections can be tracked."},
};

constexpr Meaning kStatus[] = {
    {"phys_state",
     "2 is polling for a peer, 3 disabled, 5 link up and 6 recovering from "
     "errors."},
};

constexpr Meaning kEvents[] = {
    {"port_active", "Times that the port became active."},
    {"lid_change", "Times that the port got a new local identifier."},
    {"pkey_change", "Times that the port's partition keys changed."},
    {"gid_change", "Times that the port's addresses changed."},
    {"sm_change", "Times that the subnet manager changed."},
    {"client_reregister",
     "Times that the subnet manager asked clients to register again."},
};

constexpr Meaning kResources[] = {
    {"ah_exact", "Live address handles, traced in the kernel."},
    {"ah_estimated",
     "Live address handles, estimated from the use of protection domains."},
};

constexpr Meaning kCgroup[] = {
    {"objects", "Objects charged to the tightest rdma cgroup over the job."},
    {"max_objects", "The most that this cgroup allows: its rdma.max."},
};

constexpr Meaning kAhCalls[] = {
    {"efa_com_create_ah",
     "Commands to EFA's firmware to make an address handle."},
    {"efa_com_destroy_ah",
     "Commands to EFA's firmware to destroy an address handle."},
    {"efa_com_destroy_ah_failed",
     "Commands to destroy an address handle that failed."},
};

constexpr Meaning kCq[] = {
    {"allocated", "Kernel completion queues made."},
    {"freed", "Kernel completion queues freed."},
};

constexpr Meaning kCqPolls[] = {
    {"reschedules",
     "Passes over a completion queue that the kernel added by itself."},
    {"exhausted", "Passes over a completion queue that used up their budget."},
    {"completions",
     "Completions that polls of kernel completion queues found."},
    {"batch", "polls, by the completions that they found."},
    {"latency_us", "microseconds from being scheduled to being polled."},
};

constexpr Meaning kBusiestCqs[] = {
    {"polls", "Polls of this kernel completion queue."},
    {"completions", "Completions on this kernel completion queue."},
    {"reschedules", "Passes over this queue that the kernel added by itself."},
};

constexpr Meaning kCm[] = {
    {"successes", "Connections from this host that the peer accepted."},
    {"rejects", "Connections from this host that the peer rejected."},
    {"timeouts", "Connections from this host that got no answer."},
    {"errors",
     "Connections from this host that failed otherwise, as with no route."},
    {"abandoned", "Connections given up before any answer came."},
    {"accepts", "Connections that this host accepted."},
    {"connect_us", "microseconds from request to acceptance."},
};

constexpr Meaning kCmRejects[] = {
    {"rejects", "Connections that peers rejected. The instance is the reason."},
};

constexpr Meaning kTracing[] = {
    {"runs", "Times that this group of probes ran."},
    {"run_time_ns", "CPU time that this group of probes took."},
    {"dropped", "Events that were seen and could not be counted."},
    {"corrections", "Counts that an audit found wrong, and put right."},
};

constexpr MeaningTable kTables[] = {
    {scope::kPort, kEfa},
    {scope::kPort, kRequests},
    {scope::kPort, kFailures},
    {scope::kPort, kCongestion},
    {scope::kPort, kTraffic},
    {scope::kPort, kInsides},
    {scope::kCounters, kPma},
    {kCmMessageTypes, kCmTypes},
    {kCmFolders, kCmFates},
    {scope::kEthtool, kEthtool},
    {scope::kStatus, kStatus},
    {scope::kEvents, kEvents},
    {scope::kResources, kResources},
    {scope::kCgroup, kCgroup},
    {scope::kAhCalls, kAhCalls},
    {scope::kCq, kCq},
    {scope::kCqPolls, kCqPolls},
    {scope::kBusiestCqs, kBusiestCqs},
    {scope::kCm, kCm},
    {scope::kCmRejects, kCmRejects},
    {scope::kTracing, kTracing},
};

}  // namespace

std::span<const MeaningTable> MeaningTables() { return kTables; }

}  // namespace rdmascope::catalog
