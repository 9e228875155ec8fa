/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/ack_queue.h"

/*
 * A Send may draw a reply at once, and its ACK should not go ahead of that. In the middle of any
 * other message, more is on its way and should be read first.
 */
static bool can_wait(const struct mroce_inflow *flow, const struct mroce_receipt *receipt)
{
	uint8_t opcode = receipt->packet->opcode;

	return !flow->ce_count && !(receipt->packet->data.flags & MROCE_RETRANSMIT) &&
	       (!receipt->final || opcode == MROCE_SEND_LAST || opcode == MROCE_SEND_IMM_PRESENT ||
		opcode == MROCE_SEND);
}

uint64_t mroce_ack_deadline(const struct mroce_inflow *flow, const struct mroce_receipt *receipt,
			    uint64_t now)
{
	bool requested = receipt->packet->data.flags & MROCE_ACK_REQUEST;

	if (receipt->in_order && !requested && !receipt->final)
		return MROCE_NEVER;
	if (!receipt->in_order || !receipt->may_delay || !can_wait(flow, receipt))
		return MROCE_ACK_AT_ONCE;
	return requested ? now : now + MROCE_ACK_DELAY;
}

void mroce_ack_queue_add(struct mroce_list *queue, struct mroce_inflow *flow, uint64_t deadline,
			 uint64_t now)
{
	struct mroce_list *later = queue;

	if (deadline >= (mroce_list_linked(&flow->ack_link) ? flow->ack_at : MROCE_NEVER))
		return;
	mroce_list_remove(&flow->ack_link);
	flow->ack_at = deadline;
	/* The search is short, as ACKs that are due leave after each batch of arrivals. */
	if (deadline <= now) {
		for (later = queue->next; later != queue; later = later->next) {
			if (MROCE_CONTAINER(later, struct mroce_inflow, ack_link)->ack_at >
			    deadline)
				break;
		}
	}
	mroce_list_append(later, &flow->ack_link);
	if (deadline == now)
		flow->owner->rider = flow;
}

void mroce_ack_queue_remove(struct mroce_inflow *flow)
{
	mroce_list_remove(&flow->ack_link);
	if (flow->owner->rider == flow)
		flow->owner->rider = NULL;
}
