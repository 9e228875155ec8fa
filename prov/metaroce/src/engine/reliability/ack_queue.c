/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/ack_queue.h"

void mroce_ack_queue_init(struct mroce_ack_queue *queue)
{
	for (size_t i = 0; i < MROCE_COUNT(queue->lists); i++)
		mroce_list_init(&queue->lists[i]);
}

void mroce_ack_queue_add(struct mroce_ack_queue *queue, struct mroce_rx_flow *flow,
			 enum mroce_urgency urgency)
{
	if (flow->urgency >= urgency)
		return;
	mroce_ack_queue_remove(flow);
	flow->urgency = (uint8_t)urgency;
	mroce_list_append(&queue->lists[urgency], &flow->ack_link);
	if (urgency == MROCE_LAZY)
		flow->owner->rider = flow;
}

void mroce_ack_queue_remove(struct mroce_rx_flow *flow)
{
	flow->urgency = MROCE_NOT_DUE;
	mroce_list_remove(&flow->ack_link);
	if (flow->owner->rider == flow)
		flow->owner->rider = NULL;
}
