/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/qp/on_data.h"

#include "engine/message/messages.h"
#include "engine/message/rnr.h"
#include "engine/qp/acknowledge.h"
#include "engine/qp/liveness.h"

/*
 * How many FSNs the packet's UNA may skip. One beyond the window skips none (§5.5), unless the peer
 * is ours: each NAK makes it give FSNs up, also on a flow whose path is dead meanwhile.
 */
static unsigned int skipped(const struct mroce_qp *qp, const struct mroce_inflow *flow,
			    const struct mroce_packet *packet)
{
	unsigned int count = mroce_inflow_skips(flow, &packet->data);
	unsigned int most =
		mroce_qp_can(qp, MROCE_FEATURE_FAR_UNA) ? INT16_MAX / 2 : MROCE_VECTOR_BITS;

	if (!count || count > most)
		return 0;
	if (count <= MROCE_VECTOR_BITS && !mroce_opcode_is_response(packet->opcode))
		return count;
	return mroce_tags_expect(&qp->tags, packet) ? count : 0;
}

static void owe_ack(struct mroce_qp *qp, struct mroce_inflow *flow, struct mroce_receipt receipt)
{
	uint64_t now = qp->engine->now;

	receipt.may_delay =
		mroce_qp_can(qp, MROCE_FEATURE_DELAYED_ACKS) && qp->settings->ack_riding;
	mroce_ack_queue_add(&qp->engine->acks, flow, mroce_ack_deadline(flow, &receipt, now), now);
}

static void deliver(struct mroce_qp *qp, struct mroce_inflow *flow,
		    const struct mroce_packet *packet, const struct metaroce_arrival *arrival)
{
	struct mroce_receipt receipt = {.packet = packet};
	const struct mroce_tag *tag = mroce_tags_get(&qp->tags, packet->data.tag);
	/* Where a Send of a stream ends says nothing about its sender. */
	bool counted = tag && !tag->stream;
	uint16_t cdmsn = counted ? mroce_messages_cdmsn(tag) : 0;
	uint8_t verdict = mroce_tags_deliver(&qp->tags, packet);

	if (verdict == MROCE_DELIVERED) {
		qp->rx_bytes += packet->payload_length;
		qp->engine->counters.rx_data++;
		if (qp->tags.messages)
			mroce_liveness_arm(qp);
		receipt.in_order = mroce_inflow_record(flow, packet->data.fsn, true);
		receipt.final = packet->payload_length < qp->peer.mtu ||
				(counted && mroce_messages_cdmsn(tag) != cdmsn);
		owe_ack(qp, flow, receipt);
	} else if (verdict == MROCE_REFUSED) {
		mroce_inflow_record(flow, packet->data.fsn, false);
		owe_ack(qp, flow, receipt);
	} else if (verdict != MROCE_IGNORED) {
		if (verdict == MROCE_BUSY)
			mroce_rnr_note_busy(&qp->tags);
		/* What was delivered before is reported first, as the QP may be about to fail. */
		if (mroce_list_linked(&flow->ack_link))
			mroce_acknowledge_now(flow);
		mroce_acknowledge_nak(qp->engine, qp, packet, arrival, verdict);
	}
}

void mroce_on_data(struct mroce_qp *qp, const struct mroce_packet *packet,
		   const struct metaroce_arrival *arrival, uint64_t now)
{
	struct mroce_engine *engine = qp->engine;
	struct mroce_inflow *flow = mroce_inflow_open(&qp->rx, packet->flow_id);

	if (!flow) {
		engine->counters.drop_no_memory++;
		return;
	}
	/* A NIC may complete by CDMSN, and an ACK reports only one Tag's (§8.5.5). */
	if (packet->data.tag != flow->tag && flow->unacked &&
	    !mroce_qp_can(qp, MROCE_FEATURE_NO_CDMSN))
		mroce_acknowledge_now(flow);
	mroce_inflow_note(flow, &packet->data, arrival);
	engine->counters.rx_ce += (arrival->tclass & MROCE_ECN_MASK) == MROCE_ECN_CE;
	if (mroce_inflow_admit(flow, &packet->data, skipped(qp, flow, packet), &engine->counters)) {
		mroce_senders_note(&engine->senders, &qp->sender, packet->data.rate_hint, now);
		deliver(qp, flow, packet, arrival);
	} else {
		owe_ack(qp, flow, (struct mroce_receipt){.packet = packet});
	}
	if (flow->ce_count == MROCE_CE_COUNT_MAX)
		mroce_acknowledge_now(flow);
}
