/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An RDMA driver with no hardware, which poses as another driver and reports
 * the counter values that a test sets. The real RDMA core serves it through
 * netlink, sysfs and uverbs. controls.c describes the test's side.
 */
#ifndef SCRIPTED_RDMA_H
#define SCRIPTED_RDMA_H

#include <linux/platform_device.h>
#include <rdma/ib_verbs.h>

#define SCRIPTED_MAX_COUNTERS 48

struct scripted_names {
	const struct rdma_stat_desc *descs;
	int count;
	int narrow_count; /* This many, from the first, wrap at 32 bits. */
};

/* The driver that a device poses as. */
struct scripted_model {
	const char *name;
	enum rdma_driver_id driver_id;
	u32 vendor_id;
	bool opens; /* Whether rdma-core's provider can open the device. */
	bool has_qps; /* With per-QP counters, for the narrow ones of the port. */
	struct scripted_names port;
	struct scripted_names device;
	struct scripted_names pma;
};

/* Indexes into a model's pma names. */
enum scripted_pma_counter {
	SCRIPTED_PMA_XMIT_DATA,
	SCRIPTED_PMA_RCV_DATA,
	SCRIPTED_PMA_XMIT_PACKETS,
	SCRIPTED_PMA_RCV_PACKETS,
	SCRIPTED_PMA_SYMBOL_ERROR,
};

/* Reads as base, plus per_second for each second since since_ns. */
struct scripted_counter {
	u64 base;
	u64 per_second;
	u64 since_ns;
};

/* The counters that one driver call reads. */
struct scripted_set {
	atomic_t reads;
	struct scripted_counter counters[SCRIPTED_MAX_COUNTERS];
};

enum scripted_fault {
	SCRIPTED_FAULT_NONE,
	SCRIPTED_FAULT_FAIL,
	SCRIPTED_FAULT_HANG,
};

/* An adapter with one port. */
struct scripted_device {
	struct ib_device ibdev;
	const struct scripted_model *model;
	struct scripted_set port, device, pma;
	enum scripted_fault fault;
	wait_queue_head_t fault_changed;

	/* Owned by qps.c. */
	struct list_head qps;
	u32 qps_made;
	struct xarray qp_counters;

	/* Owned by controls.c. */
	struct list_head node;
	struct dentry *controls;
};

static inline struct scripted_device *to_scripted(struct ib_device *ibdev)
{
	return container_of(ibdev, struct scripted_device, ibdev);
}

/* models.c. Returns NULL for an unknown name. */
const struct scripted_model *scripted_find_model(const char *name);

/* device.c. @serial fixes the GUID and the parent, as a slot and card would. */
struct scripted_device *scripted_add(const char *name,
				     const struct scripted_model *model, int serial);
void scripted_remove(struct scripted_device *dev);

/* bursts.c */
int scripted_poll_cq(struct ib_cq *cq, int limit, struct ib_wc *wc);
int scripted_arm_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags);
int scripted_burst(struct scripted_device *dev, int completions, int late);

/* qps.c. Events on a QP that is not bound go to the port's counter. */
void scripted_set_qp_ops(struct scripted_device *dev);
int scripted_count_on_qp(struct scripted_device *dev, u32 qp_number, int index, u32 events);

/* counters.c */
void scripted_set_counter_ops(struct scripted_device *dev);
void scripted_set_fault(struct scripted_device *dev, enum scripted_fault fault);
int scripted_await_firmware(struct scripted_device *dev);
u64 scripted_counter_value(const struct scripted_counter *counter);
void scripted_counter_set_value(struct scripted_counter *counter, u64 value);
void scripted_counter_set_rate(struct scripted_counter *counter, u64 per_second);

#endif
