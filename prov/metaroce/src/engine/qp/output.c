/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/qp/output.h"

#include "engine/qp/acknowledge.h"
#include "engine/qp/control.h"
#include "engine/qp/transmit.h"

size_t mroce_output_packet(struct mroce_engine *engine, struct mroce_batch *batch,
			   const struct mroce_route *route, const struct mroce_packet *packet,
			   const struct iovec *payload, size_t count)
{
	size_t size = mroce_batch_add(batch, route, packet, payload, count);

	engine->counters.tx_packets++;
	engine->counters.tx_bytes += size;
	engine->counters.ports[route->port].tx_packets++;
	engine->counters.ports[route->port].tx_bytes += size;
	return size;
}

_Static_assert(MROCE_IOV_MAX <= MROCE_FRAGMENT_SOURCE_IOVS, "any packet can be cut up");

static size_t output_fragments(struct mroce_engine *engine, struct mroce_batch *batch,
			       const struct mroce_route *route, struct mroce_fragmenter *fragmenter)
{
	struct iovec share[MROCE_FRAGMENT_IOVS];
	size_t size = 0;
	size_t count;

	while ((count = mroce_fragmenter_next(fragmenter, share)))
		size += mroce_output_packet(engine, batch, route, &fragmenter->fragment, share,
					    count);
	engine->counters.tx_fragments += fragmenter->count;
	return size;
}

size_t mroce_output_data(struct mroce_qp *qp, struct mroce_batch *batch,
			 const struct mroce_route *route, const struct mroce_packet *packet,
			 const struct iovec *payload, size_t count)
{
	uint32_t limit = qp->paths.mtu.ports[route->port].limit;
	struct mroce_fragmenter fragmenter;

	if (!limit || mroce_datagram_bound(packet->payload_length) <= limit)
		return mroce_output_packet(qp->engine, batch, route, packet, payload, count);
	mroce_fragmenter_init(&fragmenter, packet, payload, count, qp->fragment_id++, limit);
	return output_fragments(qp->engine, batch, route, &fragmenter);
}

unsigned int mroce_engine_pending(const struct mroce_engine *engine)
{
	unsigned int kinds = 0;

	if (!mroce_list_empty(&engine->control) ||
	    mroce_ack_queue_due(&engine->acks, MROCE_ACK_AT_ONCE))
		kinds |= MROCE_OUTPUT_CONTROL;
	if (!mroce_list_empty(&engine->resend) ||
	    (!mroce_list_empty(&engine->ready) && !engine->budget.blocked))
		kinds |= MROCE_OUTPUT_DATA;
	if (mroce_ack_queue_due(&engine->acks, engine->now))
		kinds |= MROCE_OUTPUT_DUE_ACKS;
	if (mroce_ack_queue_due(&engine->acks, MROCE_NEVER))
		kinds |= MROCE_OUTPUT_ALL_ACKS;
	return kinds;
}

static void output_acks(struct mroce_engine *engine, uint64_t due_by, struct mroce_batch *batch)
{
	struct mroce_inflow *flow;

	while ((flow = mroce_ack_queue_due(&engine->acks, due_by)) && !mroce_batch_full(batch)) {
		struct mroce_packet packet;
		struct mroce_route route;

		mroce_acknowledge(flow, &packet, &route);
		mroce_output_packet(engine, batch, &route, &packet, NULL, 0);
	}
}

/* Visits the QPs of a list in turn, until none that is left can send by an open port. */
static void output_data(struct mroce_engine *engine, bool lost, struct mroce_batch *batch,
			uint16_t open_ports, uint64_t now)
{
	struct mroce_list *list = lost ? &engine->resend : &engine->ready;
	struct mroce_list *first_stuck = NULL;

	while (!mroce_list_empty(list) && list->next != first_stuck && !mroce_batch_full(batch) &&
	       (lost || !engine->budget.blocked)) {
		struct mroce_list *link = list->next;
		uint32_t sent = lost ? mroce_transmit_lost(
					       MROCE_CONTAINER(link, struct mroce_qp, resend_link),
					       batch, open_ports, now)
				     : mroce_transmit_new(
					       MROCE_CONTAINER(link, struct mroce_qp, ready_link),
					       batch, open_ports, now);

		/* A QP that the budget stopped keeps its turn. */
		if (!mroce_list_linked(link) || (!lost && engine->budget.blocked))
			continue;
		mroce_list_rotate(list, link);
		if (sent)
			first_stuck = NULL;
		else if (!first_stuck)
			first_stuck = link;
	}
}

void mroce_engine_output(struct mroce_engine *engine, struct mroce_batch *batch, unsigned int kinds,
			 uint16_t open_ports, uint64_t now)
{
	engine->now = now;
	if (kinds & MROCE_OUTPUT_CONTROL) {
		mroce_control_output(engine, batch);
		output_acks(engine, MROCE_ACK_AT_ONCE, batch);
	}
	if ((kinds & MROCE_OUTPUT_DATA) && open_ports) {
		output_data(engine, true, batch, open_ports, now);
		output_data(engine, false, batch, open_ports, now);
	}
	if (kinds & (MROCE_OUTPUT_DUE_ACKS | MROCE_OUTPUT_ALL_ACKS))
		output_acks(engine, kinds & MROCE_OUTPUT_ALL_ACKS ? MROCE_NEVER : now, batch);
}
