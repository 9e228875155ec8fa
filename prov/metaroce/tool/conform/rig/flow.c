/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted peer's two halves of the reliability layer, as plain as they can be. */
#include "tool/conform/rig/rig.h"
#include "util/clock.h"

#define RETRY_INTERVAL (50 * MROCE_MS)
#define UNSEEN 0
#define TAKEN (MROCE_FATE_TAKE + 1)
#define REFUSED (MROCE_FATE_REFUSE + 1)

static bool is_open(const struct mroce_rig_packet *sent)
{
	return sent->state < MROCE_SENT_ACKED;
}

static bool awaits_ack(const struct mroce_rig_packet *sent)
{
	return is_open(sent) && sent->state != MROCE_SENT_BOUND;
}

static uint16_t una(const struct mroce_rig *rig, const struct mroce_packet *packet)
{
	for (size_t i = 0; i < rig->sent_count; i++) {
		const struct mroce_packet *earlier = &rig->sent[i].packet;

		if (is_open(&rig->sent[i]) && earlier->flow_id == packet->flow_id &&
		    mroce_seq_before(earlier->data.fsn, packet->data.fsn))
			return earlier->data.fsn;
	}
	return packet->data.fsn;
}

void mroce_rig_try(struct mroce_rig *rig, struct mroce_packet *packet)
{
	packet->data.fsn = rig->qp.flows[packet->flow_id].next_fsn;
	packet->data.una = una(rig, packet);
	mroce_rig_emit(rig, packet);
}

struct mroce_rig_packet *mroce_rig_bind(struct mroce_rig *rig, struct mroce_packet packet)
{
	if (rig->sent_count == MROCE_RIG_SENT_MAX)
		mroce_rig_fail(rig, "the target keeps refusing packets");
	packet.data.fsn = rig->qp.flows[packet.flow_id].next_fsn++;
	rig->sent[rig->sent_count] = (struct mroce_rig_packet){.packet = packet};
	return &rig->sent[rig->sent_count++];
}

void mroce_rig_transmit(struct mroce_rig *rig, struct mroce_rig_packet *sent)
{
	if (sent->state != MROCE_SENT_BOUND)
		sent->packet.data.flags = MROCE_ACK_REQUEST | MROCE_RETRANSMIT | MROCE_TIMEOUT;
	if (sent->state < MROCE_SENT_REFUSED)
		sent->state = MROCE_SENT_FLYING;
	sent->packet.data.una = una(rig, &sent->packet);
	sent->mark = rig->heard_count;
	mroce_rig_emit(rig, &sent->packet);
}

struct mroce_rig_packet *mroce_rig_post(struct mroce_rig *rig, struct mroce_packet packet)
{
	struct mroce_rig_packet *sent = mroce_rig_bind(rig, packet);

	mroce_rig_transmit(rig, sent);
	return sent;
}

void mroce_rig_take_ack(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	const struct mroce_ack *ack = &heard->packet.ack;
	bool hrnr = mroce_ack_kind(ack->status) == MROCE_ACK_HRNR;

	if (!hrnr && !mroce_status_cumulative(ack->status) && !rig->nak)
		rig->nak = heard;
	for (size_t i = 0; i < rig->sent_count; i++) {
		struct mroce_rig_packet *sent = &rig->sent[i];
		uint16_t fsn = sent->packet.data.fsn;

		if (!is_open(sent) || sent->packet.flow_id != heard->packet.flow_id)
			continue;
		if (mroce_acknowledges(ack, fsn)) {
			mroce_rig_check(rig, sent->state != MROCE_SENT_BOUND, heard,
					"it acknowledged a packet that it never got");
			mroce_rig_check(rig, sent->state != MROCE_SENT_REFUSED, heard,
					"it acknowledged an FSN that it had refused");
			sent->state = MROCE_SENT_ACKED;
			rig->proven[sent->packet.opcode] = true;
		} else if (mroce_vector_names(ack, ack->refused, fsn) && awaits_ack(sent)) {
			sent->state = MROCE_SENT_REFUSED;
		} else if (hrnr && sent->state == MROCE_SENT_FLYING) {
			sent->state = MROCE_SENT_HELD;
		}
	}
}

/* §9.1 requires only Send and the writes. */
static bool is_optional(uint8_t opcode)
{
	return opcode != MROCE_SEND && opcode != MROCE_WRITE &&
	       mroce_leading_opcode(opcode) != MROCE_WRITE_IMM;
}

void mroce_rig_forbid_nak(struct mroce_rig *rig)
{
	const struct mroce_packet *nak;

	if (!rig->nak)
		return;
	nak = &rig->nak->packet;
	if (nak->ack.status == MROCE_NAK_FLOW_ID && nak->flow_id)
		mroce_rig_skip(rig, "the target accepts only %u flows", nak->ack.rate_hint);
	for (size_t i = 0; i < rig->sent_count && nak->ack.status == MROCE_NAK_INVALID; i++) {
		const struct mroce_packet *packet = &rig->sent[i].packet;

		if (is_open(&rig->sent[i]) && is_optional(packet->opcode) &&
		    !rig->proven[packet->opcode]) {
			rig->lacks[packet->opcode] = true;
			mroce_rig_end(rig,
				      rig->recommended ? MROCE_VERDICT_WARN : MROCE_VERDICT_SKIP,
				      "the target does not support %s",
				      mroce_opcode_text(packet->opcode));
		}
	}
	mroce_rig_check(rig, false, rig->nak, "a valid packet drew a NAK");
}

const struct mroce_heard *mroce_rig_await_acked(struct mroce_rig *rig,
						const struct mroce_rig_packet *sent)
{
	struct mroce_rig_watch watch = mroce_rig_watch(sent->mark, rig->patience);
	const struct mroce_heard *heard;

	while ((heard = mroce_rig_hear_ack(rig, &watch, sent->packet.flow_id))) {
		if (mroce_acknowledges(&heard->packet.ack, sent->packet.data.fsn))
			return heard;
		mroce_rig_forbid_nak(rig);
		if (sent->state == MROCE_SENT_HELD || sent->state == MROCE_SENT_REFUSED)
			mroce_rig_skip(rig, "the target was not ready");
	}
	mroce_rig_fail(rig, "FSN %u of flow %u was not acknowledged", sent->packet.data.fsn,
		       sent->packet.flow_id);
}

static const struct mroce_rig_packet *first_unacknowledged(const struct mroce_rig *rig)
{
	for (size_t i = 0; i < rig->sent_count; i++) {
		if (awaits_ack(&rig->sent[i]))
			return &rig->sent[i];
	}
	return NULL;
}

/* What a BRNR refused goes under a new FSN (§2.5). */
static void retry(struct mroce_rig *rig)
{
	for (size_t i = 0, count = rig->sent_count; i < count; i++) {
		struct mroce_rig_packet *sent = &rig->sent[i];

		if (sent->state == MROCE_SENT_REFUSED) {
			sent->state = MROCE_SENT_DROPPED;
			sent->packet.data.flags = MROCE_ACK_REQUEST;
			mroce_rig_post(rig, sent->packet);
		} else if (awaits_ack(sent)) {
			mroce_rig_transmit(rig, sent);
		}
	}
}

void mroce_rig_flush(struct mroce_rig *rig)
{
	uint64_t deadline = mroce_monotonic() + rig->patience;
	uint64_t next_retry = mroce_monotonic() + RETRY_INTERVAL;
	char text[MROCE_DESCRIPTION_SIZE];
	const struct mroce_rig_packet *sent;

	while ((sent = first_unacknowledged(rig))) {
		mroce_rig_forbid_nak(rig);
		if (rig->polled_at >= deadline)
			mroce_rig_fail(rig, "it never acknowledged our %s",
				       mroce_describe(&sent->packet, text));
		if (rig->polled_at >= next_retry) {
			retry(rig);
			next_retry = mroce_monotonic() + RETRY_INTERVAL;
		}
		mroce_rig_pump(rig, MROCE_MIN(deadline, next_retry));
	}
}

struct mroce_packet mroce_rig_ack(const struct mroce_rig *rig, uint16_t flow_id)
{
	const struct mroce_rig_flow *flow = &rig->qp.flows[flow_id];
	struct mroce_packet packet = {.opcode = MROCE_ACK, .flow_id = flow_id};
	struct mroce_ack *ack = &packet.ack;
	bool refusing = false;

	*ack = (struct mroce_ack){.cdmsn = rig->qp.cdmsn, .echo_timestamp = flow->timestamp};
	ack->cumulative_fsn = ack->max_fsn = (uint16_t)(flow->expected_fsn - 1);
	for (unsigned int bit = 0; bit < MROCE_VECTOR_BITS; bit++) {
		uint16_t fsn = (uint16_t)(flow->expected_fsn + bit);
		uint8_t fate = flow->fates[fsn % MROCE_VECTOR_BITS];

		if (fate == UNSEEN)
			continue;
		(fate == TAKEN ? ack->sacked : ack->refused)[bit / 64] |= 1ULL << bit % 64;
		refusing |= fate == REFUSED;
		ack->max_fsn = fsn;
		ack->status = refusing ? MROCE_ACK_BRNR | rig->script.backoff : MROCE_ACK_SELECTIVE;
	}
	return packet;
}

void mroce_rig_nak(struct mroce_rig *rig, const struct mroce_heard *heard, uint8_t status)
{
	const struct mroce_data *data = &heard->packet.data;
	struct mroce_packet nak = {
		.opcode = MROCE_ACK,
		.flow_id = heard->packet.flow_id,
		.ack = {.status = status,
			.tag = data->tag,
			.cumulative_fsn = data->fsn,
			.max_fsn = data->fsn,
			.cdmsn = data->msn,
			.rate_hint = status == MROCE_NAK_FLOW_ID,
			.echo_timestamp = data->timestamp},
	};

	mroce_rig_emit(rig, &nak);
}

/* A message with no mark at its end counts only once a case has expected it. */
static bool have_whole(const struct mroce_rig *rig, uint16_t msn)
{
	uint32_t needed = UINT32_MAX;
	uint32_t have = 0;

	for (size_t i = 0; i < rig->heard_count; i++) {
		const struct mroce_packet *packet = &rig->heard[i].packet;

		if (!rig->heard[i].taken || mroce_carries_response(packet) ||
		    packet->data.msn != msn)
			continue;
		have++;
		if (mroce_ends_send(packet->opcode) || packet->payload_length < rig->link.mtu ||
		    (packet->data.posn + 1U) * rig->link.mtu == MROCE_SERVE_RECEIVE_SIZE)
			needed = packet->data.posn + 1U;
	}
	return have >= needed;
}

static void slide(struct mroce_rig_flow *flow, uint16_t cleared)
{
	uint8_t *fate;

	while (*(fate = &flow->fates[flow->expected_fsn % MROCE_VECTOR_BITS]) == TAKEN ||
	       mroce_seq_before(flow->expected_fsn, cleared)) {
		*fate = UNSEEN;
		flow->expected_fsn++;
	}
}

void mroce_rig_take_data(struct mroce_rig *rig, struct mroce_heard *heard)
{
	const struct mroce_data *data = &heard->packet.data;
	struct mroce_rig_flow *flow = &rig->qp.flows[heard->packet.flow_id];
	uint8_t *slot = &flow->fates[data->fsn % MROCE_VECTOR_BITS];
	struct mroce_packet ack;

	if (!mroce_seq_before(data->fsn, data->una))
		slide(flow, data->una);
	if ((uint16_t)(data->fsn - flow->expected_fsn) < MROCE_VECTOR_BITS && *slot == UNSEEN) {
		enum mroce_fate fate =
			rig->script.fate ? rig->script.fate(rig, heard) : MROCE_FATE_TAKE;

		if (fate == MROCE_FATE_LOSE)
			return;
		*slot = (uint8_t)(fate + 1);
		heard->taken = fate == MROCE_FATE_TAKE;
		slide(flow, flow->expected_fsn);
		while (heard->taken && have_whole(rig, (uint16_t)(rig->qp.cdmsn + 1)))
			rig->qp.cdmsn++;
	}
	flow->timestamp = data->timestamp;
	ack = mroce_rig_ack(rig, heard->packet.flow_id);
	if (rig->script.edit_ack)
		rig->script.edit_ack(&ack);
	mroce_rig_emit(rig, &ack);
}
