/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receiver not ready (§4.10): the holds that a BRNR and an HRNR impose, and their cancels. */
#include "engine/qp/qp.h"

#define BACKOFF_UNIT (5 * MROCE_US)
#define BACKOFF_MAX 15

/* Table 8.4 */
static uint64_t backoff(uint8_t status)
{
	unsigned int shift = MROCE_MIN(status & 0x1fU, BACKOFF_MAX);

	return shift ? BACKOFF_UNIT << shift : 0;
}

static void wake_at(struct mroce_qp *qp, uint64_t at)
{
	qp->rnr_at = MROCE_MIN(qp->rnr_at, at);
	mroce_qp_wake_at(qp, at);
}

static void insert_refused(struct mroce_send_queue *sq, struct mroce_sent *sent)
{
	struct mroce_list *before = sq->refused.prev;

	for (; before != &sq->refused; before = before->prev) {
		const struct mroce_sent *other = MROCE_CONTAINER(before, struct mroce_sent, link);
		int order = mroce_seq_diff(sent->wr->msn, other->wr->msn);

		if (order > 0 || (!order && sent->posn > other->posn))
			break;
	}
	mroce_list_prepend(before, &sent->link);
}

void mroce_rnr_refused(struct mroce_qp *qp, struct mroce_sent *sent, uint8_t status, uint64_t now)
{
	struct mroce_tag *tag = mroce_qp_tag(qp, sent->wr->tag);
	struct mroce_send_queue *sq = &tag->sq;
	bool probe = sent->flags & MROCE_SENT_BRNR_PROBE;
	/* Only once, or a receiver that goes on refusing would be asked every round trip. */
	bool raced = sent->wr->packets_acked && !(sent->flags & MROCE_SENT_RACED);

	qp->engine->counters.brnr_refusals_received++;
	sent->flags = raced ? MROCE_SENT_RACED : 0;
	if (mroce_wr_is_response(sent->wr)) {
		mroce_list_append(&qp->unbound, &sent->link);
		return;
	}
	insert_refused(sq, sent);
	/* A cancel or an ACK shows that the receiver has become ready since (§4.10.2). */
	if (sent->at < sq->canceled_at || raced) {
		if (probe && sq->hold == MROCE_HOLD_PROBED)
			sq->hold = MROCE_HOLD_PROBE;
	} else {
		sq->hold = MROCE_HOLD_BACKOFF;
		sq->granted = false;
		sq->backoff_until = now + backoff(status);
		sq->held_since = sq->held_since ? sq->held_since : now;
		wake_at(qp, sq->backoff_until);
	}
	mroce_tag_refresh(tag);
}

void mroce_rnr_acked(struct mroce_tag *tag, const struct mroce_sent *sent)
{
	struct mroce_send_queue *sq = &tag->sq;
	const struct mroce_sent *refused = mroce_list_first(&sq->refused, struct mroce_sent, link);

	sq->held_since = 0;
	if ((sent->flags & MROCE_SENT_BRNR_PROBE) || (refused && refused->wr == sent->wr)) {
		/* What a cancel granted goes anyway; past it, a probe at a time. */
		if (sq->hold != MROCE_HOLD_PROBE)
			sq->hold = MROCE_HOLD_NONE;
		mroce_tag_refresh(tag);
	}
}

void mroce_rnr_hrnr(struct mroce_qp *qp, uint8_t status, uint64_t now)
{
	qp->engine->counters.hrnr_received++;
	/* A restarted peer answers so for ever. */
	if (qp->hrnr.since)
		mroce_qp_confirm(qp);
	else
		qp->hrnr.since = now;
	qp->hrnr.until = now + backoff(status);
	wake_at(qp, qp->hrnr.until);
	mroce_tags_refresh(qp);
}

/* An HRNR names one packet, but the receiver may have dropped any. */
static void release_hrnr(struct mroce_qp *qp, uint64_t now)
{
	qp->hrnr.until = 0;
	for (uint32_t id = 0; id < qp->tx_flows.count; id++) {
		struct mroce_tx_flow *flow = mroce_qp_flow(qp, id);

		mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link)
			mroce_tx_flow_mark_lost(qp, flow, sent, MROCE_SENT_AFTER_HRNR);
		flow->progress_at = now;
		if (flow->in_flight)
			mroce_timeout_restart(qp, flow, now);
	}
	mroce_tags_refresh(qp);
}

void mroce_rnr_cancel_input(struct mroce_qp *qp, const struct mroce_rnr_cancel *cancel,
			    uint64_t now)
{
	struct mroce_tag *tag = mroce_qp_tag(qp, cancel->tag);
	bool tag_held = tag && tag->sq.hold != MROCE_HOLD_NONE;

	/* §4.10.1 */
	if (!qp->hrnr.until && !tag_held)
		return;
	qp->engine->counters.rnr_cancels_received++;
	mroce_rate_apply(qp, cancel->rate_hint);
	if (tag_held) {
		tag->sq.hold = MROCE_HOLD_PROBE;
		tag->sq.granted = true;
		tag->sq.granted_csn = cancel->posted_csn;
		tag->sq.canceled_at = now;
		mroce_tag_refresh(tag);
	}
	if (qp->hrnr.until)
		release_hrnr(qp, now);
}

/* With no tag, it ends an HRNR. */
void mroce_rnr_cancel_send(struct mroce_qp *qp, struct mroce_tag *tag)
{
	const struct mroce_tag *named = tag ? tag : mroce_qp_tag(qp, 0);
	struct mroce_packet packet = {
		.opcode = MROCE_RNR_CANCEL,
		.dst_qp = qp->peer.number,
		.src_qp = qp->attr.number,
		.cancel = {.flows_available = (uint8_t)MROCE_MIN(qp->settings.rx_flows, UINT8_MAX),
			   .rate_hint = mroce_rate_target(qp)}};
	struct mroce_route route;

	if (tag)
		tag->rq.starved = false;
	else
		qp->hrnr.sent = false;
	if (named) {
		packet.cancel.tag = named->id;
		packet.cancel.posted_csn = named->attr.srq ? named->rq.expected_csn
							   : (uint16_t)(named->rq.posted_csn - 1);
	}
	/* A cancel that overtook its BRNR would be dropped. */
	mroce_qp_flush_acks(qp);
	mroce_steering_any_route(qp, &route);
	qp->engine->counters.rnr_cancels_sent++;
	mroce_engine_send_control(qp->engine, &route, &packet);
}

static uint64_t expire_tag(struct mroce_tag *tag, uint64_t now)
{
	struct mroce_send_queue *sq = &tag->sq;
	const struct mroce_sent *refused = mroce_list_first(&sq->refused, struct mroce_sent, link);
	uint64_t limit = tag->qp->settings.brnr_limit;

	if (sq->hold != MROCE_HOLD_BACKOFF)
		return MROCE_NEVER;
	if (sq->backoff_until > now)
		return sq->backoff_until;
	sq->hold = MROCE_HOLD_PROBE;
	if (limit && refused && sq->held_since && now - sq->held_since >= limit)
		mroce_requester_fail(tag, refused->wr->msn, MROCE_RNR_LIMIT);
	mroce_tag_refresh(tag);
	return MROCE_NEVER;
}

static uint64_t expire_hrnr(struct mroce_qp *qp, uint64_t now)
{
	uint64_t limit = qp->settings.hrnr_limit ? qp->settings.hrnr_limit : mroce_qp_timeout(qp);

	if (qp->hrnr.until > now)
		return qp->hrnr.until;
	if (qp->hrnr.until && qp->hrnr.since && now - qp->hrnr.since >= limit)
		mroce_qp_fail(qp, MROCE_RNR_LIMIT);
	else if (qp->hrnr.until)
		release_hrnr(qp, now);
	return MROCE_NEVER;
}

uint64_t mroce_rnr_expire(struct mroce_qp *qp, uint64_t now)
{
	if (qp->rnr_at > now)
		return qp->rnr_at;
	qp->rnr_at = expire_hrnr(qp, now);
	for (uint32_t id = 0; id < qp->tags.count; id++) {
		uint64_t at =
			mroce_qp_tag(qp, id) ? expire_tag(mroce_qp_tag(qp, id), now) : MROCE_NEVER;

		qp->rnr_at = MROCE_MIN(qp->rnr_at, at);
	}
	return qp->rnr_at;
}
