/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The receiver's packet tracker: each FSN is delivered exactly once (§4.4.2, §4.9, §5.5). */
#include "engine/qp/qp.h"

#define CE_COUNT_MAX 15
/* A longer run of sends is a stream, whose sender needs its window back. */
#define LAZY_PACKETS 8

static struct mroce_rx_flow *flow_of(struct mroce_qp *qp, uint16_t id)
{
	struct mroce_rx_flow *flow = mroce_slots_get(&qp->rx_flows, id);

	if (flow)
		return flow;
	flow = mroce_slots_add(&qp->rx_flows, id, sizeof(*flow));
	if (!flow)
		return NULL;
	mroce_list_init(&flow->ack_link);
	flow->qp = qp;
	flow->id = id;
	flow->cumulative = UINT16_MAX;
	flow->max_fsn = UINT16_MAX;
	return flow;
}

static void shift(uint64_t vector[MROCE_VECTOR_WORDS], unsigned int count)
{
	unsigned int bits = count % 64;

	for (unsigned int to = 0, from = count / 64; to < MROCE_VECTOR_WORDS; to++, from++) {
		uint64_t low = from < MROCE_VECTOR_WORDS ? vector[from] >> bits : 0;
		uint64_t high =
			bits && from + 1 < MROCE_VECTOR_WORDS ? vector[from + 1] << (64 - bits) : 0;

		vector[to] = low | high;
	}
}

/* Moves the Cumulative FSN on by count, and then over all that is delivered in a row. */
static void advance(struct mroce_rx_flow *flow, unsigned int count)
{
	do {
		shift(flow->sacked, count);
		shift(flow->refused, count);
		flow->cumulative += count;
		count = ~flow->sacked[0] ? (unsigned int)__builtin_ctzll(~flow->sacked[0]) : 64;
	} while (count);
	if (mroce_seq_before(flow->max_fsn, flow->cumulative))
		flow->max_fsn = flow->cumulative;
}

static void record(struct mroce_rx_flow *flow, uint16_t fsn, bool delivered)
{
	uint16_t bit = fsn - flow->cumulative - 1;

	if (delivered && !bit && flow->max_fsn == flow->cumulative) {
		flow->cumulative = flow->max_fsn = fsn;
		return;
	}
	(delivered ? flow->sacked : flow->refused)[bit / 64] |= 1ULL << (bit % 64);
	if (mroce_seq_before(flow->max_fsn, fsn))
		flow->max_fsn = fsn;
	advance(flow, 0);
}

static bool seen(const struct mroce_rx_flow *flow, uint16_t fsn)
{
	int bit = mroce_seq_diff(fsn, flow->cumulative) - 1;

	return bit < 0 || (bit < MROCE_VECTOR_BITS &&
			   ((flow->sacked[bit / 64] | flow->refused[bit / 64]) >> (bit % 64) & 1));
}

static bool is_response(const struct mroce_packet *packet)
{
	return packet->opcode == MROCE_READ_RESPONSE || packet->opcode == MROCE_ATOMIC_ACK;
}

/* Whether its message is a present one, so that it is no ghost from before a wrap. */
static bool current(const struct mroce_qp *qp, const struct mroce_packet *packet)
{
	const struct mroce_tag *tag = mroce_qp_tag(qp, packet->data.tag);

	return tag && (is_response(packet) ? mroce_requester_awaits(tag, packet)
					   : mroce_tag_tracks(tag, packet->data.msn));
}

/*
 * How many FSNs the packet's UNA skips. One beyond the window skips none (§5.5), unless the peer is
 * ours: each NAK makes it give FSNs up, also on a flow whose path is dead meanwhile.
 */
static unsigned int skipped(const struct mroce_rx_flow *flow, const struct mroce_packet *packet)
{
	const struct mroce_data *data = &packet->data;
	int count = mroce_seq_diff(data->una, flow->cumulative) - 1;
	int most = mroce_peer_can(&flow->qp->peer, MROCE_FEATURE_FAR_UNA) ? INT16_MAX / 2
									  : MROCE_VECTOR_BITS;

	if (count <= 0 || count > most || mroce_seq_before(data->fsn, data->una))
		return 0;
	if ((count > MROCE_VECTOR_BITS || is_response(packet)) && !current(flow->qp, packet))
		return 0;
	return (unsigned int)count;
}

/* Whether the FSN is new and within the window; only then is the UNA applied. */
static bool admit(struct mroce_rx_flow *flow, const struct mroce_packet *packet)
{
	const struct mroce_data *data = &packet->data;
	struct mroce_counters *counters = &flow->qp->engine->counters;
	bool retransmit = data->flags & MROCE_RETRANSMIT;
	bool timeout = data->flags & MROCE_TIMEOUT;
	unsigned int skip = skipped(flow, packet);

	if (seen(flow, data->fsn)) {
		counters->drop_duplicate++;
		counters->rx_retransmits_spurious += retransmit;
		counters->rx_timeouts_spurious += timeout;
		return false;
	}
	if ((uint16_t)(data->fsn - flow->cumulative) > MROCE_VECTOR_BITS + skip) {
		counters->drop_window++;
		return false;
	}
	counters->rx_retransmits_necessary += retransmit;
	counters->rx_timeouts_necessary += timeout;
	if (skip)
		advance(flow, skip);
	return true;
}

static void note_packet(struct mroce_rx_flow *flow, const struct mroce_data *data,
			const struct metaroce_arrival *arrival)
{
	/* A NIC may complete by CDMSN, and an ACK reports only one Tag's (§8.5.5). */
	if (data->tag != flow->tag && flow->unacked &&
	    !mroce_peer_can(&flow->qp->peer, MROCE_FEATURE_NO_CDMSN))
		mroce_ack_flush(flow);
	flow->source = arrival->src;
	flow->port = arrival->port;
	flow->tag = data->tag;
	flow->timestamp = data->timestamp;
	flow->unacked += flow->unacked < UINT8_MAX;
	if ((arrival->tclass & MROCE_ECN_MASK) == MROCE_ECN_CE) {
		flow->ce_count++;
		flow->qp->engine->counters.rx_ce++;
	}
}

static uint8_t deliver(struct mroce_qp *qp, const struct mroce_packet *packet)
{
	struct mroce_tag *tag = mroce_qp_tag(qp, packet->data.tag);
	bool response = is_response(packet);

	if (packet->opcode == MROCE_RELIABLE_CONTROL) {
		qp->engine->counters.drop_opcode++;
		mroce_qp_fail(qp, MROCE_BAD_REQUEST);
		return MROCE_NAK_INVALID;
	}
	if (tag)
		return response ? mroce_requester_response(tag, packet)
				: mroce_responder_request(tag, packet);
	qp->engine->counters.drop_response += response;
	qp->refused_tags[packet->data.tag / 64] |= (uint64_t)!response << packet->data.tag % 64;
	/* §5.2.2 */
	return response ? MROCE_IGNORED : MROCE_REFUSED;
}

/* A send may draw a reply at once, and then its ACK should not go ahead of that. */
static bool may_wait(const struct mroce_rx_flow *flow, const struct mroce_packet *packet)
{
	const struct mroce_qp *qp = flow->qp;

	return mroce_peer_can(&qp->peer, MROCE_FEATURE_DELAYED_ACKS) && qp->settings.ack_riding &&
	       flow->unacked <= LAZY_PACKETS && !flow->ce_count &&
	       !(packet->data.flags & MROCE_RETRANSMIT) &&
	       (packet->opcode == MROCE_SEND_LAST || packet->opcode == MROCE_SEND_IMM_PRESENT ||
		packet->opcode == MROCE_SEND);
}

static enum mroce_urgency urgency_of(const struct mroce_rx_flow *flow,
				     const struct mroce_packet *packet)
{
	if (!may_wait(flow, packet))
		return MROCE_URGENT;
	return packet->data.timestamp & MROCE_PATIENT_STAMP ? MROCE_PATIENT : MROCE_LAZY;
}

/* §4.2.2 */
static void input_new(struct mroce_rx_flow *flow, const struct mroce_packet *packet,
		      const struct metaroce_arrival *arrival)
{
	struct mroce_qp *qp = flow->qp;
	bool in_order = packet->data.fsn == (uint16_t)(flow->cumulative + 1) &&
			flow->max_fsn == flow->cumulative;
	const struct mroce_tag *tag = mroce_qp_tag(qp, packet->data.tag);
	uint16_t cdmsn = tag ? mroce_messages_cdmsn(tag) : 0;
	uint8_t verdict = deliver(qp, packet);

	if (verdict == MROCE_DELIVERED) {
		record(flow, packet->data.fsn, true);
		qp->rx_bytes += packet->payload_length;
		qp->engine->counters.rx_data++;
		if (!in_order)
			mroce_ack_schedule(flow, MROCE_URGENT);
		else if ((packet->data.flags & MROCE_ACK_REQUEST) ||
			 (tag && mroce_messages_cdmsn(tag) != cdmsn))
			mroce_ack_schedule(flow, urgency_of(flow, packet));
	} else if (verdict == MROCE_REFUSED) {
		record(flow, packet->data.fsn, false);
		mroce_ack_schedule(flow, MROCE_URGENT);
	} else if (verdict != MROCE_IGNORED) {
		qp->hrnr.sent |= verdict == MROCE_BUSY;
		/* What was delivered before is reported first, as the QP may be about to fail. */
		if (mroce_list_linked(&flow->ack_link))
			mroce_ack_flush(flow);
		mroce_nak_send(qp->engine, qp, packet, arrival, verdict);
	}
}

void mroce_data_input(struct mroce_qp *qp, const struct mroce_packet *packet,
		      const struct metaroce_arrival *arrival, uint64_t now)
{
	struct mroce_rx_flow *flow = flow_of(qp, packet->flow_id);

	if (!flow) {
		qp->engine->counters.drop_no_memory++;
		return;
	}
	note_packet(flow, &packet->data, arrival);
	if (admit(flow, packet)) {
		mroce_rate_note_sender(qp, packet->data.rate_hint, now);
		input_new(flow, packet, arrival);
	} else {
		mroce_ack_schedule(flow, MROCE_URGENT);
	}
	if (flow->ce_count == CE_COUNT_MAX)
		mroce_ack_flush(flow);
}
