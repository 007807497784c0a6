// SPDX-License-Identifier: GPL-2.0
/* The drivers that a scripted device can pose as, and their counters' names. */
#include "scripted_rdma.h"

#define MANA_FIRST_PORT_COUNTERS 26
#define MLX5_QUEUE_COUNTERS 16

static const struct rdma_stat_desc mana_port[] = {
	{ "requester_timeout" },
	{ "requester_oos_nak" },
	{ "requester_rnr_nak" },
	{ "responder_rnr_nak" },
	{ "responder_oos" },
	{ "responder_dup_request" },
	{ "requester_implicit_nak" },
	{ "requester_readresp_psn_mismatch" },
	{ "nak_inv_req" },
	{ "nak_access_error" },
	{ "nak_opp_error" },
	{ "nak_inv_read" },
	{ "responder_local_len_error" },
	{ "requestor_local_prot_error" },
	{ "responder_rem_access_error" },
	{ "responder_local_qp_error" },
	{ "responder_malformed_wqe" },
	{ "general_hw_error" },
	{ "requester_rnr_nak_retries_exceeded" },
	{ "requester_retries_exceeded" },
	{ "total_fatal_error" },
	{ "received_cnps" },
	{ "num_qps_congested" },
	{ "rate_inc_events" },
	{ "num_qps_recovered" },
	{ "current_rate" },
	/* Linux 6.17 has these too. */
	{ "dup_rx_requests" },
	{ "tx_bytes" },
	{ "rx_bytes" },
	{ "rx_send_requests" },
	{ "rx_write_requests" },
	{ "rx_read_requests" },
	{ "tx_packets" },
	{ "rx_packets" },
};

static const struct rdma_stat_desc mana_device[] = {
	{ "sent_cnps" },
	{ "received_ecns" },
	{ "received_cnp_count" },
	{ "qp_congested_events" },
	{ "qp_recovered_events" },
	{ "rate_inc_events" },
};

static const struct rdma_stat_desc mlx5_port[] = {
	{ "rx_write_requests" },
	{ "rx_read_requests" },
	{ "rx_atomic_requests" },
	{ "out_of_buffer" },
	{ "out_of_sequence" },
	{ "duplicate_request" },
	{ "rnr_nak_retry_err" },
	{ "packet_seq_err" },
	{ "implied_nak_seq_err" },
	{ "local_ack_timeout_err" },
	{ "resp_cqe_error" },
	{ "req_cqe_error" },
	{ "req_transport_retries_exceeded" },
	{ "req_rnr_retries_exceeded" },
	{ "roce_adp_retrans" },
	{ "roce_slow_restart_cnps" },
	/* The congestion counters, which are 64 bits wide. */
	{ "rp_cnp_ignored" },
	{ "rp_cnp_handled" },
	{ "np_ecn_marked_roce_packets" },
	{ "np_cnp_sent" },
	{ "cc_rx_ce_pkts", IB_STAT_FLAG_OPTIONAL },
	{ "cc_rx_cnp_pkts", IB_STAT_FLAG_OPTIONAL },
	{ "cc_tx_cnp_pkts", IB_STAT_FLAG_OPTIONAL },
};

static const struct rdma_stat_desc pma[] = {
	[SCRIPTED_PMA_XMIT_DATA] = { "port_xmit_data" },
	[SCRIPTED_PMA_RCV_DATA] = { "port_rcv_data" },
	[SCRIPTED_PMA_XMIT_PACKETS] = { "port_xmit_packets" },
	[SCRIPTED_PMA_RCV_PACKETS] = { "port_rcv_packets" },
	[SCRIPTED_PMA_SYMBOL_ERROR] = { "symbol_error" },
};

static_assert(ARRAY_SIZE(mana_port) <= SCRIPTED_MAX_COUNTERS);
static_assert(ARRAY_SIZE(mlx5_port) <= SCRIPTED_MAX_COUNTERS);

/* RDMA_DRIVER_MANA, which Linux 6.1 does not define. */
#define DRIVER_ID_MANA 20

#define VENDOR_ID_MICROSOFT 0x1414
#define VENDOR_ID_MELLANOX 0x02c9

static const struct scripted_model models[] = {
	{
		.name = "mana",
		.driver_id = DRIVER_ID_MANA,
		.vendor_id = VENDOR_ID_MICROSOFT,
		.opens = true,
		.port = { mana_port, MANA_FIRST_PORT_COUNTERS },
	},
	{
		.name = "mana-6.17",
		.driver_id = DRIVER_ID_MANA,
		.vendor_id = VENDOR_ID_MICROSOFT,
		.opens = true,
		.port = { mana_port, ARRAY_SIZE(mana_port) },
		.device = { mana_device, ARRAY_SIZE(mana_device), ARRAY_SIZE(mana_device) },
	},
	{
		/* Its provider needs doorbell pages and much else to open one. */
		.name = "mlx5",
		.driver_id = RDMA_DRIVER_MLX5,
		.vendor_id = VENDOR_ID_MELLANOX,
		.has_qps = true,
		.port = { mlx5_port, ARRAY_SIZE(mlx5_port), MLX5_QUEUE_COUNTERS },
		.pma = { pma, ARRAY_SIZE(pma) },
	},
};

const struct scripted_model *scripted_find_model(const char *name)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(models); i++)
		if (!strcmp(models[i].name, name))
			return &models[i];
	return NULL;
}
