/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stands in for an EFA device's firmware. It keeps the tables behind the
 * control path (PDs, CQs, QPs, MRs and AHs) and moves no data.
 */
#ifndef SCRIPTED_FIRMWARE_H
#define SCRIPTED_FIRMWARE_H

#include "efa.h"

#define SCRIPTED_EFA_TABLE_SIZE 4096

struct scripted_ah {
	u8 gid[EFA_GID_SIZE];
	u16 pd;
	u32 users;
};

struct scripted_firmware {
	struct mutex lock; /* One command at a time. */
	u32 max_ah;
	u32 ahs_in_use; /* Distinct AH numbers, which is what max_ah limits. */
	struct efa_admin_basic_stats traffic;
	DECLARE_BITMAP(uars, SCRIPTED_EFA_TABLE_SIZE);
	DECLARE_BITMAP(pds, SCRIPTED_EFA_TABLE_SIZE);
	DECLARE_BITMAP(cqs, SCRIPTED_EFA_TABLE_SIZE);
	DECLARE_BITMAP(qps, SCRIPTED_EFA_TABLE_SIZE);
	DECLARE_BITMAP(mrs, SCRIPTED_EFA_TABLE_SIZE);
	u8 qp_states[SCRIPTED_EFA_TABLE_SIZE];
	struct scripted_ah ahs[SCRIPTED_EFA_TABLE_SIZE];
};

struct scripted_efa {
	struct efa_dev driver;
	struct scripted_firmware firmware;
	struct dentry *controls;
};

/* Has the contract of efa_com_cmd_exec(). @aq is inside a struct scripted_efa. */
int scripted_efa_execute(struct efa_com_admin_queue *aq,
			 struct efa_admin_aq_entry *cmd, size_t cmd_size,
			 struct efa_admin_acq_entry *comp, size_t comp_size);

#endif
