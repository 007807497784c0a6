// SPDX-License-Identifier: GPL-2.0
#include "scripted_firmware.h"

#include <linux/sizes.h>
#include <linux/version.h>

union command {
	struct efa_admin_aq_common_desc header;
	struct efa_admin_get_feature_cmd get_feature;
	struct efa_admin_aq_get_stats_cmd get_stats;
	struct efa_admin_dealloc_uar_cmd dealloc_uar;
	struct efa_admin_dealloc_pd_cmd dealloc_pd;
	struct efa_admin_destroy_cq_cmd destroy_cq;
	struct efa_admin_modify_qp_cmd modify_qp;
	struct efa_admin_query_qp_cmd query_qp;
	struct efa_admin_destroy_qp_cmd destroy_qp;
	struct efa_admin_dereg_mr_cmd dereg_mr;
	struct efa_admin_create_ah_cmd create_ah;
	struct efa_admin_destroy_ah_cmd destroy_ah;
};

union response {
	struct efa_admin_get_feature_resp get_feature;
	struct efa_admin_acq_get_stats_resp get_stats;
	struct efa_admin_alloc_uar_resp alloc_uar;
	struct efa_admin_alloc_pd_resp alloc_pd;
	struct efa_admin_create_cq_resp create_cq;
	struct efa_admin_create_qp_resp create_qp;
	struct efa_admin_query_qp_resp query_qp;
	struct efa_admin_reg_mr_resp reg_mr;
	struct efa_admin_create_ah_resp create_ah;
};

static int get_feature(const struct scripted_firmware *fw, u8 feature,
		       struct efa_admin_get_feature_resp *resp)
{
	static const u8 gid[EFA_GID_SIZE] = { 0xfe, 0x80, [15] = 1 };

	switch (feature) {
	case EFA_ADMIN_DEVICE_ATTR:
		resp->u.device_attr = (struct efa_admin_feature_device_attr_desc){
			.supported_features = BIT(EFA_ADMIN_AENQ_CONFIG) |
					      BIT(EFA_ADMIN_NETWORK_ATTR) |
					      BIT(EFA_ADMIN_QUEUE_ATTR) |
					      BIT(EFA_ADMIN_HW_HINTS),
			.page_size_cap = SZ_4K | SZ_2M,
			.admin_api_version = 1,
			.db_bar = 2,
			.phys_addr_width = 48,
			.virt_addr_width = 48,
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
			.guid = (__force u64)cpu_to_be64(0x0200000000000efa),
#endif
		};
		return 0;
	case EFA_ADMIN_QUEUE_ATTR:
		resp->u.queue_attr = (struct efa_admin_feature_queue_attr_desc){
			.max_qp = SCRIPTED_EFA_TABLE_SIZE,
			.max_cq = SCRIPTED_EFA_TABLE_SIZE,
			.max_mr = SCRIPTED_EFA_TABLE_SIZE,
			.max_pd = SCRIPTED_EFA_TABLE_SIZE,
			.max_ah = fw->max_ah,
			.max_sq_depth = 512,
			.min_sq_depth = 16,
			.max_rq_depth = 512,
			.max_cq_depth = 4096,
			.sub_cqs_per_cq = 2,
			.inline_buf_size = 32,
			.max_wr_send_sges = 2,
			.max_wr_recv_sges = 2,
			.max_mr_pages = SZ_1M,
			.max_llq_size = SZ_32K,
		};
		return 0;
	case EFA_ADMIN_NETWORK_ATTR:
		memcpy(resp->u.network_attr.addr, gid, sizeof(gid));
		resp->u.network_attr.mtu = 8192;
		return 0;
	case EFA_ADMIN_AENQ_CONFIG:
		resp->u.aenq.supported_groups = U32_MAX;
		return 0;
	case EFA_ADMIN_HW_HINTS:
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

/* Returns the lowest free number of @table, now taken, or -ENOMEM. */
static int take_number(unsigned long *table)
{
	unsigned long number = find_first_zero_bit(table, SCRIPTED_EFA_TABLE_SIZE);

	if (number == SCRIPTED_EFA_TABLE_SIZE)
		return -ENOMEM;
	__set_bit(number, table);
	return number;
}

static bool is_taken(const unsigned long *table, u32 number)
{
	return number < SCRIPTED_EFA_TABLE_SIZE && test_bit(number, table);
}

static int release_number(unsigned long *table, u32 number)
{
	if (!is_taken(table, number))
		return -EINVAL;
	__clear_bit(number, table);
	return 0;
}

/* Like the device, gives every AH for one PD and destination the same number. */
static int create_ah(struct scripted_firmware *fw,
		     const struct efa_admin_create_ah_cmd *cmd)
{
	int number, vacant = -ENOMEM;
	struct scripted_ah *ah;

	for (number = 0; number < fw->max_ah; number++) {
		ah = &fw->ahs[number];
		if (!ah->users) {
			if (vacant < 0)
				vacant = number;
		} else if (ah->pd == cmd->pd &&
			   !memcmp(ah->gid, cmd->dest_addr, sizeof(ah->gid))) {
			ah->users++;
			return number;
		}
	}
	if (vacant < 0)
		return vacant;

	ah = &fw->ahs[vacant];
	memcpy(ah->gid, cmd->dest_addr, sizeof(ah->gid));
	ah->pd = cmd->pd;
	ah->users = 1;
	fw->ahs_in_use++;
	return vacant;
}

static int destroy_ah(struct scripted_firmware *fw, u16 number)
{
	if (number >= fw->max_ah || !fw->ahs[number].users)
		return -EINVAL;
	if (!--fw->ahs[number].users)
		fw->ahs_in_use--;
	return 0;
}

/* Fills in the zeroed @resp. A negative result is an errno and voids it. */
static int answer(struct scripted_firmware *fw, const union command *cmd,
		  union response *resp)
{
	int number;

	switch (cmd->header.opcode) {
	case EFA_ADMIN_GET_FEATURE:
		return get_feature(fw, cmd->get_feature.feature_common.feature_id,
				   &resp->get_feature);
	case EFA_ADMIN_SET_FEATURE:
		return 0;
	case EFA_ADMIN_GET_STATS:
		if (cmd->get_stats.type == EFA_ADMIN_GET_STATS_TYPE_BASIC)
			resp->get_stats.u.basic_stats = fw->traffic;
		return 0;

	case EFA_ADMIN_ALLOC_UAR:
		number = take_number(fw->uars);
		resp->alloc_uar.uar = number;
		return number;
	case EFA_ADMIN_DEALLOC_UAR:
		return release_number(fw->uars, cmd->dealloc_uar.uar);

	case EFA_ADMIN_ALLOC_PD:
		number = take_number(fw->pds);
		resp->alloc_pd.pd = number;
		return number;
	case EFA_ADMIN_DEALLOC_PD:
		return release_number(fw->pds, cmd->dealloc_pd.pd);

	case EFA_ADMIN_CREATE_CQ:
		number = take_number(fw->cqs);
		resp->create_cq.cq_idx = number;
		return number;
	case EFA_ADMIN_DESTROY_CQ:
		return release_number(fw->cqs, cmd->destroy_cq.cq_idx);

	case EFA_ADMIN_CREATE_QP:
		number = take_number(fw->qps);
		if (number < 0)
			return number;
		fw->qp_states[number] = EFA_ADMIN_QP_STATE_RESET;
		resp->create_qp.qp_handle = number;
		resp->create_qp.qp_num = number;
		/* All QPs share one doorbell page and, after it, one send ring. */
		resp->create_qp.llq_descriptors_offset = PAGE_SIZE;
		return 0;
	case EFA_ADMIN_MODIFY_QP:
		if (!is_taken(fw->qps, cmd->modify_qp.qp_handle))
			return -EINVAL;
		if (cmd->modify_qp.modify_mask & EFA_ADMIN_MODIFY_QP_CMD_QP_STATE_MASK)
			fw->qp_states[cmd->modify_qp.qp_handle] = cmd->modify_qp.qp_state;
		return 0;
	case EFA_ADMIN_QUERY_QP:
		if (!is_taken(fw->qps, cmd->query_qp.qp_handle))
			return -EINVAL;
		resp->query_qp.qp_state = fw->qp_states[cmd->query_qp.qp_handle];
		return 0;
	case EFA_ADMIN_DESTROY_QP:
		return release_number(fw->qps, cmd->destroy_qp.qp_handle);

	case EFA_ADMIN_REG_MR:
		number = take_number(fw->mrs);
		resp->reg_mr.l_key = number;
		resp->reg_mr.r_key = number;
		return number;
	case EFA_ADMIN_DEREG_MR:
		return release_number(fw->mrs, cmd->dereg_mr.l_key);

	case EFA_ADMIN_CREATE_AH:
		number = create_ah(fw, &cmd->create_ah);
		resp->create_ah.ah = number;
		return number;
	case EFA_ADMIN_DESTROY_AH:
		return destroy_ah(fw, cmd->destroy_ah.ah);

	default:
		return -EOPNOTSUPP;
	}
}

int scripted_efa_execute(struct efa_com_admin_queue *aq,
			 struct efa_admin_aq_entry *cmd, size_t cmd_size,
			 struct efa_admin_acq_entry *comp, size_t comp_size)
{
	struct scripted_firmware *fw =
		&container_of(aq, struct scripted_efa, driver.edev.aq)->firmware;
	int result;

	memset(comp, 0, comp_size);
	atomic64_inc(&aq->stats.submitted_cmd);
	mutex_lock(&fw->lock);
	result = answer(fw, (const union command *)cmd, (union response *)comp);
	mutex_unlock(&fw->lock);
	atomic64_inc(&aq->stats.completed_cmd);
	if (result >= 0)
		return 0;
	atomic64_inc(&aq->stats.cmd_err);
	return result;
}
