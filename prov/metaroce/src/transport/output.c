/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What leaves next: control, ACKs, retransmissions, then new data, QP by QP (§7.2). */
#include "transport/qp.h"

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

unsigned int mroce_engine_pending(const struct mroce_engine *engine)
{
	unsigned int kinds = 0;

	if (!mroce_list_empty(&engine->control) || !mroce_list_empty(&engine->acks))
		kinds |= MROCE_OUTPUT_CONTROL;
	if (!mroce_list_empty(&engine->resend) ||
	    (!mroce_list_empty(&engine->ready) && !engine->budget.blocked))
		kinds |= MROCE_OUTPUT_DATA;
	if (!mroce_list_empty(&engine->lazy_acks))
		kinds |= MROCE_OUTPUT_LAZY_ACKS;
	if (!mroce_list_empty(&engine->patient_acks))
		kinds |= MROCE_OUTPUT_PATIENT_ACKS;
	return kinds;
}

static void output_acks(struct mroce_engine *engine, struct mroce_list *flows,
			struct mroce_batch *batch)
{
	while (!mroce_list_empty(flows) && !mroce_batch_full(batch)) {
		struct mroce_packet packet;
		struct mroce_route route;

		mroce_ack_take(mroce_list_first(flows, struct mroce_rx_flow, ack_link), &packet,
			       &route);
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
		mroce_list_remove(link);
		mroce_list_append(list, link);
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
		output_acks(engine, &engine->acks, batch);
	}
	if ((kinds & MROCE_OUTPUT_DATA) && open_ports) {
		output_data(engine, true, batch, open_ports, now);
		output_data(engine, false, batch, open_ports, now);
	}
	if (kinds & MROCE_OUTPUT_LAZY_ACKS)
		output_acks(engine, &engine->lazy_acks, batch);
	if (kinds & MROCE_OUTPUT_PATIENT_ACKS)
		output_acks(engine, &engine->patient_acks, batch);
}
