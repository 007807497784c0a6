// SPDX-License-Identifier: GPL-2.0
/*
 * Idle QPs, and the counters that the RDMA core binds them to. These behave as
 * mlx5's do: 32 bits wide, from zero, with ids that are used again, and with
 * the port's other counters listed but never filled in.
 */
#include "scripted_rdma.h"

#define FIRST_QP_NUMBER 100

/* Guards each device's QPs and counters. Never held while a read hangs. */
static DEFINE_MUTEX(qps_lock);

struct scripted_qp {
	struct ib_qp ibqp;
	struct list_head node;
	enum ib_qp_state state;
};

struct qp_counter {
	u32 values[SCRIPTED_MAX_COUNTERS];
};

static struct scripted_qp *to_scripted_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct scripted_qp, ibqp);
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct scripted_device *dev = to_scripted(ibqp->device);

	mutex_lock(&qps_lock);
	ibqp->qp_num = FIRST_QP_NUMBER + dev->qps_made++;
	list_add(&to_scripted_qp(ibqp)->node, &dev->qps);
	mutex_unlock(&qps_lock);
	return 0;
}

static int modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	if (mask & IB_QP_STATE)
		to_scripted_qp(ibqp)->state = attr->qp_state;
	return 0;
}

static int query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init_attr)
{
	memset(attr, 0, sizeof(*attr));
	memset(init_attr, 0, sizeof(*init_attr));
	attr->qp_state = to_scripted_qp(ibqp)->state;
	return 0;
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	mutex_lock(&qps_lock);
	list_del(&to_scripted_qp(ibqp)->node);
	mutex_unlock(&qps_lock);
	return 0;
}

static int counter_bind_qp(struct rdma_counter *counter, struct ib_qp *ibqp)
{
	struct scripted_device *dev = to_scripted(ibqp->device);
	int err = 0;

	mutex_lock(&qps_lock);
	if (!counter->id) {
		struct qp_counter *values = kzalloc(sizeof(*values), GFP_KERNEL);

		err = values ? xa_alloc(&dev->qp_counters, &counter->id, values, xa_limit_16b,
					GFP_KERNEL) : -ENOMEM;
		if (err)
			kfree(values);
	}
	if (!err)
		ibqp->counter = counter;
	mutex_unlock(&qps_lock);
	return err;
}

static int counter_unbind_qp(struct ib_qp *ibqp)
{
	mutex_lock(&qps_lock);
	ibqp->counter = NULL;
	mutex_unlock(&qps_lock);
	return 0;
}

static int counter_dealloc(struct rdma_counter *counter)
{
	mutex_lock(&qps_lock);
	kfree(xa_erase(&to_scripted(counter->device)->qp_counters, counter->id));
	mutex_unlock(&qps_lock);
	return 0;
}

static struct rdma_hw_stats *counter_alloc_stats(struct rdma_counter *counter)
{
	return counter->device->ops.alloc_hw_port_stats(counter->device, counter->port);
}

static int counter_update_stats(struct rdma_counter *counter)
{
	struct scripted_device *dev = to_scripted(counter->device);
	struct qp_counter *values;
	int i, err;

	err = scripted_await_firmware(dev);
	if (err)
		return err;
	mutex_lock(&qps_lock);
	values = xa_load(&dev->qp_counters, counter->id);
	for (i = 0; values && i < dev->model->port.narrow_count; i++)
		counter->stats->value[i] = values->values[i];
	mutex_unlock(&qps_lock);
	return 0;
}

int scripted_count_on_qp(struct scripted_device *dev, u32 qp_number, int index, u32 events)
{
	struct scripted_counter *port_counter = &dev->port.counters[index];
	struct scripted_qp *qp;
	int err = -ENOENT;

	mutex_lock(&qps_lock);
	list_for_each_entry(qp, &dev->qps, node) {
		if (qp->ibqp.qp_num != qp_number)
			continue;
		err = 0;
		if (qp->ibqp.counter) {
			struct qp_counter *values = xa_load(&dev->qp_counters, qp->ibqp.counter->id);

			values->values[index] += events;
		} else {
			scripted_counter_set_value(port_counter,
						   scripted_counter_value(port_counter) + events);
		}
	}
	mutex_unlock(&qps_lock);
	return err;
}

static const struct ib_device_ops qp_ops = {
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	.counter_bind_qp = counter_bind_qp,
	.counter_unbind_qp = counter_unbind_qp,
	.counter_dealloc = counter_dealloc,
	.counter_alloc_stats = counter_alloc_stats,
	.counter_update_stats = counter_update_stats,

	INIT_RDMA_OBJ_SIZE(ib_qp, scripted_qp, ibqp),
};

void scripted_set_qp_ops(struct scripted_device *dev)
{
	INIT_LIST_HEAD(&dev->qps);
	xa_init_flags(&dev->qp_counters, XA_FLAGS_ALLOC1);
	if (dev->model->has_qps)
		ib_set_device_ops(&dev->ibdev, &qp_ops);
}
