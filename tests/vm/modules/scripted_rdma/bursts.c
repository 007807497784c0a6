// SPDX-License-Identifier: GPL-2.0
/*
 * Bursts of completions on a kernel CQ, which the real RDMA core polls. Unlike
 * traffic, a burst gives known numbers of passes and reschedules.
 */
#include "scripted_rdma.h"

struct burst {
	struct ib_cqe cqe;
	int waiting;
	int late; /* These slip in, one at a time, as the CQ is armed again. */
	bool begun;
	struct completion drained;
};

static void ignore_completion(struct ib_cq *cq, struct ib_wc *wc)
{
}

int scripted_poll_cq(struct ib_cq *cq, int limit, struct ib_wc *wc)
{
	struct burst *burst = cq->cq_context;
	int i, count = min(limit, burst->waiting);

	for (i = 0; i < count; i++)
		wc[i] = (struct ib_wc){ .wr_cqe = &burst->cqe };
	burst->waiting -= count;
	return count;
}

int scripted_arm_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	struct burst *burst = cq->cq_context;

	if (!burst->begun)
		return 0;
	if (!burst->late) {
		complete(&burst->drained);
		return 0;
	}
	burst->late--;
	return ++burst->waiting;
}

int scripted_burst(struct scripted_device *dev, int completions, int late)
{
	struct burst burst = { .cqe.done = ignore_completion, .waiting = completions, .late = late };
	struct ib_cq *cq;

	init_completion(&burst.drained);
	cq = ib_alloc_cq(&dev->ibdev, &burst, completions, 0, IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	burst.begun = true;
	/* The interrupt. */
	local_bh_disable();
	cq->comp_handler(cq, cq->cq_context);
	local_bh_enable();
	wait_for_completion(&burst.drained);
	ib_free_cq(cq);
	return 0;
}
