// The hw_counters of each driver.

#include "common/catalog/tables.h"
#include "common/protocol.h"

namespace rdmascope::catalog {
namespace {

constexpr Row kEfaPort[] = {
    {"tx_bytes", "tx_bytes"},
    {"rx_bytes", "rx_bytes"},
    {"tx_pkts", "tx_packets"},
    {"rx_pkts", "rx_packets"},
    {"rx_drops", "rx_drops"},
    {"retrans_pkts", "retransmits", "packets"},
    {"retrans_timeout_events", "timeouts"},
    {"unresponsive_remote_events", "unresponsive_peers"},
    {"impaired_remote_conn_events", "impaired_peers"},
    {"send_bytes, recv_bytes, rdma_read_bytes, rdma_read_resp_bytes, "
     "rdma_write_bytes, rdma_write_recv_bytes, retrans_bytes",
     "", "bytes"},
    {"send_wrs, recv_wrs, rdma_read_wrs, rdma_write_wrs", "", "requests"},
    {"rdma_read_wr_err, rdma_write_wr_err", "", "errors"},
};

constexpr Row kEfaDevice[] = {
    {"cmds_err, no_completion_cmds", "command_errors"},
    {"alloc_pd_err, create_qp_err, create_cq_err, reg_mr_err, "
     "alloc_ucontext_err, create_ah_err, alloc_mr_err, get_dma_mr_err",
     "allocation_errors"},
    {"mmap_err", "", "errors"},
    {"submitted_cmds, completed_cmds", "", "commands"},
    {"keep_alive_rcvd", "", "events"},
};

constexpr Row kManaPort[] = {
    {"tx_bytes", "tx_bytes"},
    {"rx_bytes", "rx_bytes"},
    {"tx_packets", "tx_packets"},
    {"rx_packets", "rx_packets"},
    {"received_cnps", "cnp_received"},
    {"requester_timeout", "timeouts"},
    {"responder_oos", "out_of_sequence"},
    {"requester_oos_nak, requester_implicit_nak", "sequence_naks"},
    {"responder_dup_request", "duplicate_requests"},
    {"responder_rnr_nak", "rnr_sent"},
    {"requester_rnr_nak", "rnr_received"},
    {"requester_retries_exceeded", "retries_exceeded"},
    {"requester_rnr_nak_retries_exceeded", "rnr_retries_exceeded"},
    {"total_fatal_error", "fatal_errors"},
    // "requestor" is the driver's spelling.
    {"requester_readresp_psn_mismatch, nak_inv_req, nak_access_error, "
     "nak_opp_error, nak_inv_read, responder_local_len_error, "
     "requestor_local_prot_error, responder_rem_access_error, "
     "responder_local_qp_error, responder_malformed_wqe, general_hw_error",
     "", "errors"},
    {"dup_rx_requests, rx_send_requests, rx_write_requests, rx_read_requests",
     "", "requests"},
    {"rate_inc_events", "", "events"},
};

// The driver states no unit for this, nor whether the next two are levels.
constexpr Row kManaLevels[] = {
    {"current_rate"},
};
constexpr Row kManaUnclear[] = {
    {"num_qps_congested, num_qps_recovered"},
};

constexpr Row kManaDevice[] = {
    {"sent_cnps", "cnp_sent"},
    {"received_cnp_count", "cnp_received"},
    {"received_ecns", "ecn_marked"},
    {"qp_congested_events, qp_recovered_events, rate_inc_events", "", "events"},
};

// Q counters, which the driver does not widen from 32 bits.
constexpr Row kMlx5Queues[] = {
    {"roce_adp_retrans", "retransmits"},
    {"local_ack_timeout_err", "timeouts"},
    {"out_of_sequence", "out_of_sequence"},
    {"packet_seq_err, implied_nak_seq_err", "sequence_naks"},
    {"duplicate_request", "duplicate_requests"},
    {"out_of_buffer", "rnr_sent"},
    {"rnr_nak_retry_err", "rnr_received"},
    {"req_transport_retries_exceeded", "retries_exceeded"},
    {"req_rnr_retries_exceeded", "rnr_retries_exceeded"},
    {"rx_write_requests, rx_read_requests, rx_atomic_requests, rx_dct_connect",
     "", "requests"},
    {"resp_local_length_error, resp_cqe_error, req_cqe_error, "
     "req_remote_invalid_request, req_remote_access_errors, "
     "resp_remote_access_errors, resp_cqe_flush_error, req_cqe_flush_error",
     "", "errors"},
    {"roce_adp_retrans_to, roce_slow_restart, roce_slow_restart_cnps, "
     "roce_slow_restart_trans",
     "", "events"},
};

constexpr Row kMlx5Wide[] = {
    {"np_ecn_marked_roce_packets", "ecn_marked"},
    {"np_cnp_sent", "cnp_sent"},
    {"rp_cnp_handled", "cnp_received"},
    {"rp_cnp_ignored", "cnp_ignored"},
    {"rx_icrc_encapsulated", "icrc_errors"},
};

constexpr Row kMlx5Optional[] = {
    {"cc_rx_ce_pkts", "ecn_marked"},    {"cc_tx_cnp_pkts", "cnp_sent"},
    {"cc_rx_cnp_pkts", "cnp_received"}, {"rdma_tx_bytes", "tx_bytes"},
    {"rdma_rx_bytes", "rx_bytes"},      {"rdma_tx_packets", "tx_packets"},
    {"rdma_rx_packets", "rx_packets"},
};

// Linux 6.18 renamed many of these. A kernel has the new name or the old one.
constexpr Row kBnxt[] = {
    {"tx_bytes", "tx_bytes"},
    {"rx_bytes", "rx_bytes"},
    {"tx_pkts", "tx_packets"},
    {"rx_pkts", "rx_packets"},
    {"np_ecn_marked_roce_packets, rx_ecn_marked_pkts", "ecn_marked"},
    {"np_cnp_pkts, tx_cnp_pkts", "cnp_sent"},
    {"rp_cnp_handled, rx_cnp_pkts", "cnp_received"},
    {"local_ack_timeout_err, to_retransmits", "timeouts"},
    {"out_of_sequence, oos_drop_count", "out_of_sequence"},
    {"packet_seq_err, implied_nak_seq_err, seq_err_naks_rcvd, missing_resp",
     "sequence_naks"},
    {"duplicate_request, dup_req", "duplicate_requests"},
    {"out_of_buffer, rx_out_of_buffer", "rnr_sent"},
    {"rnr_nak_retry_err, rnr_naks_rcvd", "rnr_received"},
    {"max_retry_exceeded", "retries_exceeded"},
    {"tx_roce_discards", "tx_drops"},
    {"rx_roce_discards", "rx_drops"},
    {"unrecoverable_err", "fatal_errors"},
    {"recoverable_errors, tx_roce_errors, rx_roce_errors, bad_resp_err, "
     "local_qp_op_err, local_protection_err, mem_mgmt_op_err, "
     "req_remote_invalid_request, remote_invalid_req_err, "
     "req_remote_access_errors, remote_access_err, remote_op_err, "
     "res_exceed_max, resp_local_length_error, res_length_mismatch, "
     "res_exceeds_wqe, res_opcode_err, res_rx_invalid_rkey, res_rx_domain_err, "
     "res_rx_no_perm, res_rx_range_err, res_tx_invalid_rkey, "
     "res_tx_domain_err, res_tx_no_perm, res_tx_range_err, res_irrq_oflow, "
     "res_unsup_opcode, res_unaligned_atomic, res_rem_inv_err, res_mem_err, "
     "res_srq_err, res_cmp_err, res_invalid_dup_rkey, res_wqe_format_err, "
     "res_cq_load_err, res_srq_load_err, res_tx_pci_err, res_rx_pci_err, "
     "req_cqe_error, resp_cqe_error, resp_remote_access_errors",
     "", "errors"},
    {"tx_atomic_req, tx_read_req, tx_read_resp, tx_write_req, tx_send_req, "
     "rx_atomic_requests, rx_atomic_req, rx_read_requests, rx_read_req, "
     "rx_read_resp, rx_write_requests, rx_write_req, rx_send_req",
     "", "requests"},
    {"tx_roce_only_pkts, rx_roce_only_pkts, rx_roce_good_pkts", "", "packets"},
    {"tx_roce_only_bytes, rx_roce_only_bytes, rx_roce_good_bytes", "", "bytes"},
    {"resize_cq_cnt, pacing_reschedule, pacing_complete, pacing_alerts", "",
     "events"},
};

constexpr Row kBnxtLevels[] = {
    {"active_pds, active_ahs, active_qps, active_rc_qps, active_ud_qps, "
     "active_srqs, active_cqs, active_mrs, active_mws",
     "", "objects"},
    {"db_fifo_register"},
};

constexpr Row kBnxtPeaks[] = {
    {"watermark_pds, watermark_ahs, watermark_qps, watermark_rc_qps, "
     "watermark_ud_qps, watermark_srqs, watermark_cqs, watermark_mrs, "
     "watermark_mws",
     "", "objects"},
};

// Linux 6.18 dropped the prefixes "tcp" and "iw".
constexpr Row kIrdma[] = {
    {"ip4OutOctets, ip6OutOctets", "tx_bytes"},
    {"ip4InOctets, ip6InOctets", "rx_bytes"},
    {"ip4OutPkts, ip6OutPkts", "tx_packets"},
    {"ip4InPkts, ip6InPkts", "rx_packets"},
    {"RxECNMrkd", "ecn_marked"},
    {"cnpSent", "cnp_sent"},
    {"cnpHandled", "cnp_received"},
    {"cnpIgnored", "cnp_ignored"},
    {"RetransSegs, tcpRetransSegs", "retransmits", "packets"},
    {"RTO", "timeouts"},
    {"Rcvd Out of order packets", "out_of_sequence"},
    {"Nak Sequence Error, Nak Sequence Error Implied", "sequence_naks"},
    {"RNR sent", "rnr_sent"},
    {"RNR received", "rnr_received"},
    {"ip4OutNoRoutes, ip6OutNoRoutes", "tx_drops"},
    {"ip4InDiscards, ip6InDiscards", "rx_drops"},
    {"CRC errors", "icrc_errors"},
    {"ip4InTruncatedPkts, ip6InTruncatedPkts, ip4InReasmRqd, ip6InReasmRqd, "
     "ip4InMcastPkts, ip6InMcastPkts, ip4OutSegRqd, ip6OutSegRqd, "
     "ip4OutMcastPkts, ip6OutMcastPkts, RxUDP, TxUDP, InSegs, OutSegs, "
     "tcpInSegs, tcpOutSegs",
     "", "packets"},
    {"ip4InMcastOctets, ip6InMcastOctets, ip4OutMcastOctets, ip6OutMcastOctets",
     "", "bytes"},
    {"rxVlanErrors, InOptErrors, InProtoErrors, tcpInOptErrors, "
     "tcpInProtoErrors",
     "", "errors"},
    {"InRdmaReads, InRdmaSends, InRdmaWrites, OutRdmaReads, OutRdmaSends, "
     "OutRdmaWrites, RdmaBnd, RdmaInv, iwInRdmaReads, iwInRdmaSends, "
     "iwInRdmaWrites, iwOutRdmaReads, iwOutRdmaSends, iwOutRdmaWrites, "
     "iwRdmaBnd, iwRdmaInv, Rx atomics, Tx atomics",
     "", "requests"},
    {"ord limit count, ird limit count", "", "events"},
};

constexpr Row kErdma[] = {
    {"tx_bytes_cnt", "tx_bytes"},
    {"rx_bytes_cnt", "rx_bytes"},
    {"tx_packets_cnt", "tx_packets"},
    {"rx_packets_cnt", "rx_packets"},
    {"tx_disable_drop_cnt, tx_bps_limit_drop_cnt, tx_pps_limit_drop_cnt",
     "tx_drops"},
    {"rx_disable_drop_cnt, rx_bps_limit_drop_cnt, rx_pps_limit_drop_cnt",
     "rx_drops"},
    {"tx_reqs_cnt", "", "requests"},
};

constexpr Row kHns[] = {
    {"tx_pkt", "tx_packets"},
    {"rx_pkt", "rx_packets"},
    {"tx_cnp_pkt", "cnp_sent"},
    {"rx_cnp_pkt", "cnp_received"},
    {"tx_err_pkt", "tx_drops"},
    {"rx_err_pkt", "rx_drops"},
    {"rx_rc_pkt, rx_uc_pkt, rx_ud_pkt, rx_xrc_pkt, tx_rc_pkt, tx_uc_pkt, "
     "tx_ud_pkt, tx_xrc_pkt, trp_get_mpt_err_pkt, trp_get_irrl_err_pkt",
     "", "packets"},
    {"ecn_doorbell, trp_rx_sof, cq_cqe, cq_poe, cq_notify", "", "events"},
};
constexpr Row kHnsUnclear[] = {
    {"rx_buffer"},
};

constexpr Row kRxe[] = {
    {"sent_pkts", "tx_packets"},
    {"rcvd_pkts", "rx_packets"},
    {"completer_retry_err", "retransmits"},
    {"out_of_seq_request", "out_of_sequence"},
    {"rcvd_seq_err", "sequence_naks"},
    {"duplicate_request", "duplicate_requests"},
    {"send_rnr_err", "rnr_sent"},
    {"rcvd_rnr_err", "rnr_received"},
    {"retry_exceeded_err", "retries_exceeded"},
    {"retry_rnr_exceeded_err", "rnr_retries_exceeded"},
    {"send_err", "tx_drops"},
    {"link_downed", "link_downs"},
    {"rdma_sends, rdma_recvs", "", "requests"},
    {"ack_deferred", "", "events"},
};

// Firmware supplies the names and widths, so no driver source confirms these.
// Taken as 64 bits wide, a wrap counts as a reset and never as a spike.
constexpr Row kIonic[] = {
    {"tx_rdma_ucast_bytes, tx_rdma_mcast_bytes", "tx_bytes"},
    {"rx_rdma_ucast_bytes, rx_rdma_mcast_bytes", "rx_bytes"},
    {"tx_rdma_ucast_pkts, tx_rdma_mcast_pkts", "tx_packets"},
    {"rx_rdma_ucast_pkts, rx_rdma_mcast_pkts", "rx_packets"},
    {"rx_rdma_ecn_pkts", "ecn_marked"},
    {"tx_rdma_cnp_pkts", "cnp_sent"},
    {"rx_rdma_cnp_pkts", "cnp_received"},
    {"tx_rdma_retx_pkts", "retransmits", "packets"},
    {"tx_rdma_ack_timeout", "timeouts"},
    {"resp_rx_outouf_seq", "out_of_sequence"},
    {"req_rx_pkt_seq_err, req_rx_impl_nak_seq_err", "sequence_naks"},
    {"resp_rx_dup_request", "duplicate_requests"},
    {"resp_rx_outof_buf", "rnr_sent"},
    {"req_rx_rnr_retry_err", "rnr_received"},
    {"req_tx_retry_excd_err", "retries_exceeded"},
    {"rx_rdma_mtu_discard_pkts", "rx_drops"},
    {"tx_rdma_retx_bytes, tx_rdma_ccl_cts_bytes, rx_rdma_ccl_cts_bytes", "",
     "bytes"},
    {"tx_rdma_ccl_cts_pkts, rx_rdma_ccl_cts_pkts, tx_rdma_ccl_cts_retx_pkts, "
     "req_rx_dup_response",
     "", "packets"},
    {"tx_rdma_ccl_cts_ack_timeout, resp_tx_pkt_seq_err, "
     "resp_rx_ccl_cts_outouf_seq, resp_tx_rnr_retry_err, req_rx_cqe_flush, "
     "resp_rx_cqe_flush, req_rx_rmt_acc_err, req_rx_rmt_req_err, "
     "req_rx_oper_err, req_rx_cqe_err, req_rx_inval_pkts, req_tx_loc_acc_err, "
     "req_tx_loc_oper_err, req_tx_mem_mgmt_err, req_tx_loc_sgl_inv_err, "
     "resp_rx_cqe_err, resp_rx_loc_len_err, resp_rx_inval_request, "
     "resp_rx_loc_oper_err, resp_rx_outof_atomic, resp_tx_rmt_inval_req_err, "
     "resp_tx_rmt_acc_err, resp_tx_rmt_oper_err, resp_tx_loc_sgl_inv_err, "
     "resp_rx_s0_table_err",
     "", "errors"},
};

constexpr Table kTables[] = {
    {"efa", scope::kPort, kEfaPort},
    {"efa", scope::kDevice, kEfaDevice, kOwnFallback},
    {"mana", scope::kPort, kManaPort},
    {"mana", scope::kPort, kManaLevels, kOwn, 64, CounterKind::kGauge},
    {"mana", scope::kPort, kManaUnclear, kOwn, 64, CounterKind::kUnknown},
    {"mana", scope::kDevice, kManaDevice, kOwnFallback, 32},
    {"mlx5", scope::kPort, kMlx5Queues, kOwn, 32},
    {"mlx5", scope::kPort, kMlx5Wide},
    {"mlx5", scope::kPort, kMlx5Optional, kOptional},
    // In switchdev mode, ports are representors and the device has the set.
    {.driver = "mlx5",
     .scope = scope::kPort,
     .rows = kMlx5Queues,
     .tier = kOwnFallback,
     .bits = 32,
     .prefix = "vport_"},
    {"mlx5", scope::kDevice, kMlx5Queues, kOwnFallback, 32},
    {"mlx5", scope::kDevice, kMlx5Wide, kOwnFallback},
    {"bnxt_re", scope::kPort, kBnxt},
    {"bnxt_re", scope::kPort, kBnxtLevels, kOwn, 32, CounterKind::kGauge},
    {"bnxt_re", scope::kPort, kBnxtPeaks, kOwn, 64, CounterKind::kGauge},
    {"irdma", scope::kPort, kIrdma},
    {"erdma", scope::kPort, kErdma},
    {"hns", scope::kPort, kHns},
    {"hns", scope::kPort, kHnsUnclear, kOwn, 64, CounterKind::kUnknown},
    {"ionic", scope::kPort, kIonic},
    {"rxe", scope::kPort, kRxe},
};

}  // namespace

std::span<const Table> DriverTables() { return kTables; }

}  // namespace rdmascope::catalog
