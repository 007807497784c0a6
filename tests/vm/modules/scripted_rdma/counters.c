// SPDX-License-Identifier: GPL-2.0
/* Scripted counter values, and the driver operations that read them. */
#include <linux/math64.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>

#include "scripted_rdma.h"

/* Where a PMA attribute starts within struct ib_mad's data. */
#define PMA_ATTRIBUTE_OFFSET 40

/* Guards every struct scripted_counter. */
static DEFINE_SPINLOCK(counter_lock);

static u64 value_at(const struct scripted_counter *counter, u64 now_ns)
{
	return counter->base + mul_u64_u64_div_u64(counter->per_second,
						   now_ns - counter->since_ns,
						   NSEC_PER_SEC);
}

u64 scripted_counter_value(const struct scripted_counter *counter)
{
	u64 value;

	spin_lock(&counter_lock);
	value = value_at(counter, ktime_get_ns());
	spin_unlock(&counter_lock);
	return value;
}

void scripted_counter_set_value(struct scripted_counter *counter, u64 value)
{
	spin_lock(&counter_lock);
	counter->base = value;
	counter->since_ns = ktime_get_ns();
	spin_unlock(&counter_lock);
}

void scripted_counter_set_rate(struct scripted_counter *counter, u64 per_second)
{
	u64 now_ns;

	spin_lock(&counter_lock);
	now_ns = ktime_get_ns();
	counter->base = value_at(counter, now_ns);
	counter->since_ns = now_ns;
	counter->per_second = per_second;
	spin_unlock(&counter_lock);
}

void scripted_set_fault(struct scripted_device *dev, enum scripted_fault fault)
{
	WRITE_ONCE(dev->fault, fault);
	wake_up_all(&dev->fault_changed);
}

/* A hang ignores signals, as a wait for firmware does. */
int scripted_await_firmware(struct scripted_device *dev)
{
	wait_event(dev->fault_changed, READ_ONCE(dev->fault) != SCRIPTED_FAULT_HANG);
	return READ_ONCE(dev->fault) == SCRIPTED_FAULT_FAIL ? -EIO : 0;
}

static int begin_read(struct scripted_device *dev, struct scripted_set *set)
{
	atomic_inc(&set->reads);
	return scripted_await_firmware(dev);
}

static struct rdma_hw_stats *alloc_stats(const struct scripted_names *names)
{
	struct rdma_hw_stats *stats;
	int i;

	stats = rdma_alloc_hw_stats_struct(names->descs, names->count,
					   RDMA_HW_STATS_DEFAULT_LIFESPAN);
	for (i = 0; stats && i < names->count; i++)
		if (names->descs[i].flags & IB_STAT_FLAG_OPTIONAL)
			set_bit(i, stats->is_disabled);
	return stats;
}

/* An optional counter starts from zero each time that it is switched on. */
static int modify_hw_stat(struct ib_device *ibdev, u32 port, unsigned int index, bool enable)
{
	struct scripted_device *dev = to_scripted(ibdev);

	scripted_counter_set_value(&dev->port.counters[index], 0);
	return scripted_await_firmware(dev);
}

static struct rdma_hw_stats *alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	return alloc_stats(&to_scripted(ibdev)->model->port);
}

static struct rdma_hw_stats *alloc_device_stats(struct ib_device *ibdev)
{
	return alloc_stats(&to_scripted(ibdev)->model->device);
}

static int get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats,
			u32 port, int index)
{
	struct scripted_device *dev = to_scripted(ibdev);
	const struct scripted_names *names = port ? &dev->model->port : &dev->model->device;
	struct scripted_set *set = port ? &dev->port : &dev->device;
	int i, err;

	err = begin_read(dev, set);
	if (err)
		return err;
	for (i = 0; i < names->count; i++) {
		u64 value = scripted_counter_value(&set->counters[i]);

		stats->value[i] = i < names->narrow_count ? (u32)value : value;
	}
	return names->count;
}

static u64 pma_value(const struct scripted_device *dev, enum scripted_pma_counter index)
{
	return scripted_counter_value(&dev->pma.counters[index]);
}

/* Answers the queries behind ports/1/counters/. Unscripted fields stay zero. */
static int process_mad(struct ib_device *ibdev, int flags, u32 port,
		       const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	struct scripted_device *dev = to_scripted(ibdev);
	void *attribute = out->data + PMA_ATTRIBUTE_OFFSET;

	if (in->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT || begin_read(dev, &dev->pma))
		return IB_MAD_RESULT_FAILURE;

	if (in->mad_hdr.attr_id == IB_PMA_CLASS_PORT_INFO) {
		struct ib_class_port_info *info = attribute;

		info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	} else if (in->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT) {
		struct ib_pma_portcounters_ext *wide = attribute;

		wide->port_xmit_data = cpu_to_be64(pma_value(dev, SCRIPTED_PMA_XMIT_DATA));
		wide->port_rcv_data = cpu_to_be64(pma_value(dev, SCRIPTED_PMA_RCV_DATA));
		wide->port_xmit_packets = cpu_to_be64(pma_value(dev, SCRIPTED_PMA_XMIT_PACKETS));
		wide->port_rcv_packets = cpu_to_be64(pma_value(dev, SCRIPTED_PMA_RCV_PACKETS));
	} else if (in->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS) {
		struct ib_pma_portcounters *narrow = attribute;
		u64 errors = pma_value(dev, SCRIPTED_PMA_SYMBOL_ERROR);

		narrow->symbol_error_counter = cpu_to_be16(min_t(u64, errors, U16_MAX));
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

void scripted_set_counter_ops(struct scripted_device *dev)
{
	struct ib_device_ops *ops = &dev->ibdev.ops;

	ops->get_hw_stats = get_hw_stats;
	ops->alloc_hw_port_stats = alloc_port_stats;
	ops->modify_hw_stat = modify_hw_stat;
	if (dev->model->device.count)
		ops->alloc_hw_device_stats = alloc_device_stats;
	if (dev->model->pma.count)
		ops->process_mad = process_mad;
}
