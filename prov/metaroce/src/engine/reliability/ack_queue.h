/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * When to acknowledge. Each ACK that a device owes has a deadline, and one ACK covers all that its
 * flow has received by the time it leaves. The queue is a list of flows, earliest deadline first.
 */
#ifndef MROCE_ACK_QUEUE_H
#define MROCE_ACK_QUEUE_H

#include "engine/reliability/inflow.h"

/* The deadline of an ACK that goes ahead of all data, and of the packet's completion. */
#define MROCE_ACK_AT_ONCE 0
/* How long an ACK that nobody asked for waits for a later one to cover it. */
#define MROCE_ACK_DELAY (100 * MROCE_US)

/* What became of a data packet. */
struct mroce_receipt {
	const struct mroce_packet *packet;
	/* It was new, was the next of its flow, and was placed. */
	bool in_order;
	/* It completed a message, or did not fill its MTU: the sender may have nothing more. */
	bool final;
	/* Both ends allow the ACK of a Send to wait. */
	bool may_delay;
};

/* The deadline of the packet's ACK, or MROCE_NEVER if it needs none of its own (§4.2.1). */
uint64_t mroce_ack_deadline(const struct mroce_inflow *flow, const struct mroce_receipt *receipt,
			    uint64_t now);

/* A flow's deadline only ever comes forward, until it is removed. */
void mroce_ack_queue_add(struct mroce_list *queue, struct mroce_inflow *flow, uint64_t deadline,
			 uint64_t now);
void mroce_ack_queue_remove(struct mroce_inflow *flow);

/* A flow whose deadline is no later than this, or NULL. */
static inline struct mroce_inflow *mroce_ack_queue_due(const struct mroce_list *queue, uint64_t by)
{
	struct mroce_inflow *flow = mroce_list_first(queue, struct mroce_inflow, ack_link);

	return flow && flow->ack_at <= by ? flow : NULL;
}

#endif
