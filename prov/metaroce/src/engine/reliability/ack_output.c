/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Building ACKs and NAKs (§8.5). */
#include <string.h>

#include "engine/qp/qp.h"

/* Error replies: to packets of a QP that we hold, and to strays (§5.2.6). */
#define NAK_INTERVAL (20 * MROCE_US)
#define NAK_BURST 512
#define STRAY_INTERVAL MROCE_MS
#define STRAY_BURST 64

void mroce_ack_schedule(struct mroce_rx_flow *flow, enum mroce_urgency urgency)
{
	struct mroce_qp *qp = flow->qp;
	struct mroce_engine *engine = qp->engine;

	if (flow->urgency >= urgency)
		return;
	flow->urgency = (uint8_t)urgency;
	mroce_list_remove(&flow->ack_link);
	mroce_list_append(urgency == MROCE_URGENT ? &engine->acks
			  : urgency == MROCE_LAZY ? &engine->lazy_acks
						  : &engine->patient_acks,
			  &flow->ack_link);
	if (urgency == MROCE_LAZY)
		qp->lazy_ack = flow;
	else if (qp->lazy_ack == flow)
		qp->lazy_ack = NULL;
}

static uint8_t status_of(const struct mroce_rx_flow *flow)
{
	if (flow->max_fsn == flow->cumulative)
		return MROCE_ACK_IN_ORDER;
	for (unsigned int i = 0; i < MROCE_VECTOR_WORDS; i++) {
		if (flow->refused[i])
			return (uint8_t)(MROCE_ACK_BRNR | flow->qp->settings.brnr_backoff);
	}
	return MROCE_ACK_SELECTIVE;
}

/* Back the way that the data came (§8.1.3), unless that port may not send. */
static void route_of(const struct mroce_rx_flow *flow, struct mroce_route *route)
{
	struct mroce_qp *qp = flow->qp;
	struct metaroce_arrival arrival = {.src = flow->source, .port = flow->port};

	if (qp->engine->ports.ready >> flow->port & 1)
		mroce_control_reply_route(qp->engine, qp, &arrival, route);
	else
		mroce_steering_any_route(qp, route);
}

void mroce_ack_take(struct mroce_rx_flow *flow, struct mroce_packet *packet,
		    struct mroce_route *route)
{
	struct mroce_qp *qp = flow->qp;
	struct mroce_counters *counters = &qp->engine->counters;
	const struct mroce_tag *tag = mroce_qp_tag(qp, flow->tag);
	struct mroce_ack *ack = &packet->ack;

	/* An unknown Tag has no CDMSN to report. */
	tag = tag ? tag : mroce_qp_tag(qp, 0);
	*packet = (struct mroce_packet){
		.opcode = MROCE_ACK,
		.flow_id = flow->id,
		.dst_qp = qp->peer.number,
		.src_qp = qp->attr.number,
		.ack = {.cnp = flow->ce_count,
			.tag = tag ? tag->id : flow->tag,
			.status = status_of(flow),
			.cumulative_fsn = flow->cumulative,
			.max_fsn = flow->max_fsn,
			.cdmsn = tag ? mroce_messages_cdmsn(tag) : (uint16_t)(qp->peer.rx_psn - 1),
			.active_ports = mroce_ports_active(qp->engine),
			.rate_hint = mroce_rate_target(qp),
			.echo_timestamp = flow->timestamp}};
	memcpy(ack->sacked, flow->sacked, sizeof(ack->sacked));
	memcpy(ack->refused, flow->refused, sizeof(ack->refused));
	route_of(flow, route);

	counters->acks_sent++;
	counters->acks_sent_cnp += ack->cnp > 0;
	counters->acks_sent_sack += ack->status == MROCE_ACK_SELECTIVE;
	counters->brnr_sent += mroce_ack_kind(ack->status) == MROCE_ACK_BRNR;
	flow->ce_count = 0;
	flow->unacked = 0;
	flow->urgency = MROCE_NOT_DUE;
	mroce_list_remove(&flow->ack_link);
	if (qp->lazy_ack == flow)
		qp->lazy_ack = NULL;
}

void mroce_ack_flush(struct mroce_rx_flow *flow)
{
	struct mroce_packet packet;
	struct mroce_route route;

	mroce_ack_take(flow, &packet, &route);
	mroce_engine_send_control(flow->qp->engine, &route, &packet);
}

void mroce_qp_flush_acks(struct mroce_qp *qp)
{
	for (uint32_t id = 0; id < qp->rx_flows.count; id++) {
		struct mroce_rx_flow *flow = mroce_slots_get(&qp->rx_flows, id);

		if (flow && mroce_list_linked(&flow->ack_link))
			mroce_ack_flush(flow);
	}
}

static bool within_limit(struct mroce_engine *engine, const struct mroce_qp *qp)
{
	if (qp)
		return mroce_limiter_take(&engine->nak_limiter, NAK_INTERVAL, NAK_BURST,
					  engine->now);
	return mroce_limiter_take(&engine->stray_limiter, STRAY_INTERVAL, STRAY_BURST, engine->now);
}

void mroce_nak_send(struct mroce_engine *engine, const struct mroce_qp *qp,
		    const struct mroce_packet *packet, const struct metaroce_arrival *arrival,
		    uint8_t status)
{
	const struct mroce_qp_settings *settings = qp ? &qp->settings : &engine->attr.settings;
	struct mroce_counters *counters = &engine->counters;
	struct mroce_packet nak = {.opcode = MROCE_ACK,
				   .flow_id = packet->flow_id,
				   .dst_qp = packet->src_qp,
				   .src_qp = packet->dst_qp,
				   .ack = {.tag = packet->data.tag,
					   .status = status,
					   .cumulative_fsn = packet->data.fsn,
					   .max_fsn = packet->data.fsn,
					   .cdmsn = packet->data.msn,
					   .active_ports = mroce_ports_active(engine),
					   .echo_timestamp = packet->data.timestamp}};
	struct mroce_route route;

	if (!within_limit(engine, qp)) {
		counters->replies_suppressed++;
		return;
	}
	if (status == MROCE_ACK_HRNR)
		nak.ack.status |= settings->hrnr_backoff;
	if (status == MROCE_NAK_FLOW_ID)
		nak.ack.rate_hint = (uint16_t)settings->rx_flows;
	counters->hrnr_sent += status == MROCE_ACK_HRNR;
	counters->nak_flow_sent += status == MROCE_NAK_FLOW_ID;
	counters->nak_invalid_sent += status == MROCE_NAK_INVALID;
	counters->nak_address_sent += status == MROCE_NAK_ADDRESS;
	counters->nak_operational_sent += status == MROCE_NAK_OPERATIONAL;
	mroce_control_reply_route(engine, qp, arrival, &route);
	mroce_engine_send_control(engine, &route, &nak);
}
