// Counters whose names mean the same whatever the RDMA driver.

#include "common/catalog/tables.h"
#include "common/cm_scopes.h"
#include "common/protocol.h"

namespace rdmascope::catalog {
namespace {

// InfiniBand counts data in words of 4 bytes, whatever the width of the link.
constexpr Row kPmaTraffic[] = {
    {"port_xmit_data", "tx_bytes", "4-byte words", 4},
    {"port_rcv_data", "rx_bytes", "4-byte words", 4},
    {"port_xmit_packets", "tx_packets"},
    {"port_rcv_packets", "rx_packets"},
};
constexpr Row kPmaByCast[] = {
    {"unicast_xmit_packets, unicast_rcv_packets, multicast_xmit_packets, "
     "multicast_rcv_packets",
     "", "packets"},
};
constexpr Row kPma32Bits[] = {
    {"port_xmit_wait", "xmit_wait"},
};
constexpr Row kPma16Bits[] = {
    {"symbol_error", "symbol_errors"},
    {"port_rcv_errors", "physical_errors"},
    {"port_xmit_discards", "tx_drops"},
    {"port_rcv_remote_physical_errors, port_rcv_switch_relay_errors, "
     "VL15_dropped",
     "", "packets"},
};
constexpr Row kPma8Bits[] = {
    {"link_downed", "link_downs"},
    {"link_error_recovery", "link_recoveries"},
    {"port_xmit_constraint_errors, port_rcv_constraint_errors", "", "packets"},
};
constexpr Row kPma4Bits[] = {
    {"local_link_integrity_errors, excessive_buffer_overrun_errors", "",
     "errors"},
};

constexpr Row kPmaWide[] = {
    {"port_xmit_data_64", "tx_bytes", "4-byte words", 4},
    {"port_rcv_data_64", "rx_bytes", "4-byte words", 4},
    {"port_xmit_packets_64", "tx_packets"},
    {"port_rcv_packets_64", "rx_packets"},
    {"port_unicast_xmit_packets, port_unicast_rcv_packets, "
     "port_multicast_xmit_packets, port_multicast_rcv_packets",
     "", "packets"},
};

constexpr absl::string_view kCmMessages =
    "req, mra, rep, rtu, dreq, drep, sidr_req, sidr_rep, lap, apr";
constexpr Row kCmSent[] = {{"rej", "cm_rejects_sent"},
                           {kCmMessages, "", "messages"}};
constexpr Row kCmReceived[] = {{"rej", "cm_rejects_received"},
                               {kCmMessages, "", "messages"}};
constexpr Row kCmRetries[] = {{"rej", "cm_retries"},
                              {kCmMessages, "cm_retries"}};
constexpr Row kCmDuplicates[] = {{"rej", "", "messages"},
                                 {kCmMessages, "", "messages"}};

constexpr Row kEthtool[] = {
    // mlx5_core
    {"tx_prio#_pause, tx_global_pause", "pause_sent"},
    {"rx_prio#_pause, rx_global_pause", "pause_received"},
    {"tx_prio#_pause_duration, tx_global_pause_duration", "pause_sent_seconds",
     "microseconds", 1e-6},
    {"rx_prio#_pause_duration, rx_global_pause_duration",
     "pause_received_seconds", "microseconds", 1e-6},
    {"tx_discards_phy", "tx_drops"},
    {"rx_discards_phy", "rx_drops"},
    {"rx_crc_errors_phy", "physical_errors"},
    {"rx_symbol_err_phy", "symbol_errors"},
    {"rx_prio#_discards, rx_prio#_buf_discard, rx_prio#_cong_discard, "
     "rx_prio#_marked",
     "", "packets"},
    {"rx_prio#_pause_transition, rx_global_pause_transition, "
     "tx_pause_storm_warning_events, tx_pause_storm_error_events",
     "", "events"},
    // bnxt_en. One PFC frame may count under several priorities.
    {"tx_pause_frames, tx_pfc_frames", "pause_sent"},
    {"rx_pause_frames, rx_pfc_frames", "pause_received"},
    {"pfc_pri#_tx_duration_us", "pause_sent_seconds", "microseconds", 1e-6},
    {"pfc_pri#_rx_duration_us", "pause_received_seconds", "microseconds", 1e-6},
    {"tx_pfc_ena_frames_pri#, rx_pfc_ena_frames_pri#", "", "frames"},
    {"pfc_pri#_tx_transitions, pfc_pri#_rx_transitions, "
     "continuous_pause_events, resume_pause_events, "
     "continuous_roce_pause_events, resume_roce_pause_events",
     "", "events"},
    // ice
    {"link_xoff_tx.nic, tx_priority_#_xoff.nic", "pause_sent"},
    {"link_xoff_rx.nic, rx_priority_#_xoff.nic", "pause_received"},
    {"link_xon_tx.nic, link_xon_rx.nic, tx_priority_#_xon.nic, "
     "rx_priority_#_xon.nic",
     "", "frames"},
    // mana
    {"hc_tc#_tx_pause_phy", "pause_sent"},
    {"hc_tc#_rx_pause_phy", "pause_received"},
    {"hc_tx_pkt_drop_phy", "tx_drops"},
    {"hc_rx_pkt_drop_phy", "rx_drops"},
    // ionic
    {"frames_tx_pause, frames_tx_pripause", "pause_sent"},
    {"frames_rx_pause, frames_rx_pripause", "pause_received"},
    {"tx_pripause_#_1us_count", "pause_sent_seconds", "microseconds", 1e-6},
    {"rx_pripause_#_1us_count", "pause_received_seconds", "microseconds", 1e-6},
    // ena
    {"bw_in_allowance_exceeded, bw_out_allowance_exceeded, "
     "pps_allowance_exceeded, conntrack_allowance_exceeded, "
     "linklocal_allowance_exceeded",
     "", "packets"},
};
constexpr Row kEthtoolTotals[] = {
    {"tx_pause_ctrl_phy", "pause_sent"},
    {"rx_pause_ctrl_phy", "pause_received"},
};
constexpr Row kEthtoolLevels[] = {
    {"conntrack_allowance_available", "", "connections"},
};

constexpr Row kStatus[] = {
    {"rate", "link_rate"},
    {"state", "port_state"},
    {"phys_state", "", "state"},
};

constexpr Row kEvents[] = {
    {"port_err", "port_down_events"},
    {"device_fatal", "device_fatal_events"},
    {"port_active, lid_change, pkey_change, sm_change, client_reregister, "
     "gid_change",
     "", "events"},
};

constexpr Row kResources[] = {
    {"ah_exact", "ah"},
    {"qp", "qp"},
    {"cq", "cq"},
    {"mr", "mr"},
    {"mr_bytes", "mr_bytes"},
    {"pd", "pd"},
    {"srq", "srq"},
    {"cm_id", "cm_id"},
    {"context", "context"},
    {"ah_slots", "ah_slots"},
};
constexpr Row kResourceEstimates[] = {
    {"ah_estimated", "ah"},
};

// The sums of the above, which a signal would count twice.
constexpr Row kDeviceResources[] = {
    {"ah_exact, ah_estimated, qp, cq, mr, pd, srq, cm_id, context", "",
     "objects"},
    {"mr_bytes", "", "bytes"},
    {"ah_slots", "", "slots"},
};
constexpr Row kCgroup[] = {{"objects, max_objects", "", "objects"}};

constexpr Row kAhCalls[] = {
    {"creates", "ah_creates"},
    {"destroys", "ah_destroys"},
    {"efa_com_create_ah, efa_com_destroy_ah, efa_com_destroy_ah_failed", "",
     "calls"}};
constexpr Row kAhErrors[] = {{"failures", "ah_failures"}};
constexpr Row kCq[] = {{"allocated, freed", "", "calls"},
                       {"failed", "cq_allocation_failures"}};
constexpr Row kCqPolls[] = {{"schedules", "cq_schedules"},
                            {"reschedules", "cq_reschedules"},
                            {"exhausted", "", "events"},
                            {"polls", "cq_polls"},
                            {"completions", "cq_completions"}};
constexpr Row kBusiestCqs[] = {{"polls, reschedules", "", "events"},
                               {"completions", "", "completions"}};
constexpr Row kCm[] = {
    {"attempts", "cm_attempts"},     {"successes", "cm_successes"},
    {"rejects", "cm_rejects"},       {"timeouts", "cm_timeouts"},
    {"errors", "cm_errors"},         {"abandoned, accepts", "", "connections"},
    {"duplicates", "cm_duplicates"}, {"stale", "cm_stale_connections"}};
constexpr Row kCmRejects[] = {{"rejects", "", "connections"}};
constexpr Row kCmMadErrors[] = {{"errors", "cm_mad_send_errors"}};
constexpr Row kCmPeers[] = {{"rejects, timeouts, errors", "cm_peer_failures"}};
constexpr Row kTracing[] = {{"runs, dropped, corrections", "", "events"},
                            {"run_time_ns", "", "nanoseconds"}};

constexpr CounterKind kLevel = CounterKind::kGauge;
constexpr CounterKind kSticks = CounterKind::kSaturating;

constexpr Table kTables[] = {
    {.scope = scope::kCounters,
     .rows = kPmaTraffic,
     .tier = kPma,
     .may_stick_at_32_bits = true},
    {"", scope::kCounters, kPmaByCast, kPma},
    {"", scope::kCounters, kPma32Bits, kPma, 32, kSticks},
    {"", scope::kCounters, kPma16Bits, kPma, 16, kSticks},
    {"", scope::kCounters, kPma8Bits, kPma, 8, kSticks},
    {"", scope::kCounters, kPma4Bits, kPma, 4, kSticks},
    {"", scope::kCountersExt, kPmaWide, kPmaExtended},
    {"", scope::kCmTxMsgs, kCmSent},
    {"", scope::kCmRxMsgs, kCmReceived},
    {"", scope::kCmTxRetries, kCmRetries},
    {"", scope::kCmRxDuplicates, kCmDuplicates},
    {"", scope::kEthtool, kEthtool, kInterface},
    {"", scope::kEthtool, kEthtoolTotals, kInterfaceTotal},
    {"", scope::kEthtool, kEthtoolLevels, kInterface, 64, kLevel},
    {"", scope::kStatus, kStatus, kOwn, 64, kLevel},
    {"", scope::kEvents, kEvents},
    {"", scope::kResources, kResources, kOwn, 64, kLevel},
    {"", scope::kResources, kResourceEstimates, kOwnFallback, 64, kLevel},
    {"", scope::kDeviceResources, kDeviceResources, kOwn, 64, kLevel},
    {"", scope::kCgroup, kCgroup, kOwn, 64, kLevel},
    {"", scope::kAhCalls, kAhCalls},
    {"", scope::kAhErrors, kAhErrors},
    {"", scope::kCq, kCq},
    {"", scope::kCqPolls, kCqPolls},
    {"", scope::kBusiestCqs, kBusiestCqs},
    {"", scope::kCm, kCm},
    {"", scope::kCmRejects, kCmRejects},
    {"", scope::kCmMadErrors, kCmMadErrors},
    {"", scope::kCmPeers, kCmPeers},
    {"", scope::kTracing, kTracing},
};

}  // namespace

std::span<const Table> SharedTables() { return kTables; }

}  // namespace rdmascope::catalog
