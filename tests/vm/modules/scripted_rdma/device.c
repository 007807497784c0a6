// SPDX-License-Identifier: GPL-2.0
/*
 * Registers a scripted device with the RDMA core: one active 100 Gb/s RoCE
 * port, on which a process can hold contexts, PDs and idle CQs. qps.c adds QPs.
 */
#include <linux/module.h>
#include <linux/version.h>

#include "scripted_rdma.h"

#define GUID_BASE 0x02005c0000000000ULL
#define MAX_CQE (1 << 20)

struct scripted_context {
	struct ib_ucontext ibucontext;
};

struct scripted_pd {
	struct ib_pd ibpd;
};

struct scripted_cq {
	struct ib_cq ibcq;
};

static int query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	attr->vendor_id = to_scripted(ibdev)->model->vendor_id;
	attr->sys_image_guid = ibdev->node_guid;
	return 0;
}

static int query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	attr->state = IB_PORT_ACTIVE;
	attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	attr->active_speed = IB_SPEED_EDR;
	attr->active_width = IB_WIDTH_4X;
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_4096;
	attr->gid_tbl_len = 1;
	return 0;
}

static int get_port_immutable(struct ib_device *ibdev, u32 port,
			      struct ib_port_immutable *immutable)
{
	/* No MAD or CM capability: the core would want QPs for those. */
	immutable->core_cap_flags = RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP;
	immutable->gid_tbl_len = 1;
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static void get_dev_fw_str(struct ib_device *ibdev, char *version)
{
	strscpy(version, "scripted", IB_FW_VERSION_NAME_MAX);
}

/* A program that sends the core's commands with no provider is always let in. */
static int alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	return to_scripted(context->device)->model->opens || !udata->outlen ? 0 : -EOPNOTSUPP;
}

/* Contexts, PDs and CQs have no state beyond the core's. */
static void release_ucontext(struct ib_ucontext *context)
{
}

/* MANA's provider maps a doorbell page on opening, and touches it only to send. */
static int map_doorbell(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	return 0;
}

static int accept_pd_change(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
		     struct uverbs_attr_bundle *attrs)
#else
		     struct ib_udata *udata)
#endif
{
	if (attr->cqe > MAX_CQE)
		return -EINVAL;
	cq->cqe = attr->cqe;
	return 0;
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	return 0;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.uverbs_abi_ver = 1,

	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.get_link_layer = get_link_layer,
	.get_dev_fw_str = get_dev_fw_str,
	.alloc_ucontext = alloc_ucontext,
	.dealloc_ucontext = release_ucontext,
	/* The core moves a device between namespaces only if it has this. */
	.disassociate_ucontext = release_ucontext,
	.mmap = map_doorbell,
	.alloc_pd = accept_pd_change,
	.dealloc_pd = accept_pd_change,
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = scripted_poll_cq,
	.req_notify_cq = scripted_arm_cq,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, scripted_context, ibucontext),
	INIT_RDMA_OBJ_SIZE(ib_pd, scripted_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_cq, scripted_cq, ibcq),
};

struct scripted_device *scripted_add(const char *name,
				     const struct scripted_model *model, int serial)
{
	struct platform_device *parent;
	struct scripted_device *dev;
	int err = -ENOMEM;

	parent = platform_device_register_simple(KBUILD_MODNAME, serial, NULL, 0);
	if (IS_ERR(parent))
		return ERR_CAST(parent);
	dev = ib_alloc_device(scripted_device, ibdev);
	if (!dev)
		goto unregister_parent;

	dev->model = model;
	init_waitqueue_head(&dev->fault_changed);
	dev->ibdev.node_type = RDMA_NODE_IB_CA;
	dev->ibdev.node_guid = cpu_to_be64(GUID_BASE + serial);
	dev->ibdev.phys_port_cnt = 1;
	dev->ibdev.num_comp_vectors = 1;
	dev->ibdev.dev.parent = &parent->dev;
	ib_set_device_ops(&dev->ibdev, &device_ops);
	dev->ibdev.ops.driver_id = model->driver_id;
	scripted_set_counter_ops(dev);
	scripted_set_qp_ops(dev);

	err = ib_register_device(&dev->ibdev, name, NULL);
	if (!err)
		return dev;

	ib_dealloc_device(&dev->ibdev);
unregister_parent:
	platform_device_unregister(parent);
	return ERR_PTR(err);
}

void scripted_remove(struct scripted_device *dev)
{
	struct platform_device *parent = to_platform_device(dev->ibdev.dev.parent);

	/* Unregistering waits for readers. */
	scripted_set_fault(dev, SCRIPTED_FAULT_NONE);
	ib_unregister_device(&dev->ibdev);
	ib_dealloc_device(&dev->ibdev);
	platform_device_unregister(parent);
}
