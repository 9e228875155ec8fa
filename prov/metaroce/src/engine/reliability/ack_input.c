/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the sender learns from an ACK or a NAK (§4.2.3, §4.6, §8.5). */
#include "engine/qp/qp.h"

#define REORDER_QUARTERS_MAX 8

struct reading {
	struct mroce_qp *qp;
	struct mroce_tx_flow *flow;
	const struct mroce_ack *ack;
	uint64_t now;
	/* When the packet whose timestamp it echoes was sent. */
	uint64_t echo_at;
	/* Delivered packets. Their messages hear last, as that can fail the QP under our feet. */
	struct mroce_list acked;
	struct mroce_feedback feedback;
};

static bool is_cumulative(uint8_t kind)
{
	return kind == MROCE_ACK_IN_ORDER || kind == MROCE_ACK_SELECTIVE || kind == MROCE_ACK_BRNR;
}

/*
 * MaxAckAge guards against FSNs that wrapped. A host can hold an ACK for thousands of round trips
 * and be merely slow, so the limit applies only once the flow has used a quarter of its space.
 */
static bool too_old(const struct reading *reading)
{
	const struct mroce_qp *qp = reading->qp;
	const struct mroce_rtt *rtt =
		reading->flow->rtt.srtt ? &reading->flow->rtt : &qp->recovery.rtt;
	uint64_t limit = (uint64_t)qp->settings.max_ack_age * ((uint64_t)rtt->srtt + rtt->mdev);

	return reading->echo_at < reading->flow->quarter_at[1] &&
	       reading->now - reading->echo_at > MROCE_MIN(2 * qp->settings.rto_max, limit);
}

/* Not the next MSN to be assigned, which a deep queue can put a whole wrap ahead. */
static uint16_t unsent_msn(const struct mroce_tag *tag)
{
	return tag->sq.next ? (uint16_t)(tag->sq.next->msn + 1) : tag->sq.next_msn;
}

static bool count(uint64_t *counter)
{
	++*counter;
	return true;
}

/* Whether §4.2.3 discards it. The ground is counted. */
static bool discarded(const struct reading *reading)
{
	struct mroce_counters *counters = &reading->qp->engine->counters;
	const struct mroce_ack *ack = reading->ack;
	const struct mroce_tag *tag = mroce_qp_tag(reading->qp, ack->tag);

	if (!reading->flow)
		return count(&counters->ack_drop_cumulative);
	if (mroce_seq_before(ack->max_fsn, mroce_tx_flow_una(reading->flow)))
		return count(&counters->ack_drop_stale);
	if (!mroce_seq_before(ack->cumulative_fsn, reading->flow->nxt))
		return count(&counters->ack_drop_cumulative);
	if (!mroce_seq_before(ack->max_fsn, reading->flow->nxt))
		return count(&counters->ack_drop_max_fsn);
	if (mroce_seq_before(ack->max_fsn, ack->cumulative_fsn))
		return count(&counters->ack_drop_order);
	/* Completion does not rest on the CDMSN, so it is judged only where it must be valid. */
	if (tag && ack->status <= MROCE_ACK_SELECTIVE && !tag->sq.error &&
	    !mroce_seq_before(ack->cdmsn, unsent_msn(tag)))
		return count(&counters->ack_drop_cdmsn);
	return too_old(reading) && count(&counters->ack_drop_age);
}

static void sample_rtt(struct reading *reading)
{
	struct mroce_qp *qp = reading->qp;
	struct mroce_recovery *recovery = &qp->recovery;
	uint64_t age = reading->now - reading->echo_at;
	uint32_t rtt = (uint32_t)MROCE_CLAMP(age, 1, 2 * qp->settings.rto_max);
	uint32_t microseconds = rtt / MROCE_US;
	int bucket = microseconds ? 32 - __builtin_clz(microseconds) : 0;

	qp->engine->counters.rtt[MROCE_MIN(bucket, MROCE_RTT_BUCKETS - 1)]++;
	mroce_rtt_sample(&reading->flow->rtt, rtt, qp->settings.alpha_flow);
	mroce_rtt_sample(&recovery->rtt, rtt, qp->settings.alpha_qp);
	if (!recovery->min_rtt || rtt < recovery->min_rtt)
		recovery->min_rtt = rtt;
	recovery->newest_echo = MROCE_MAX(recovery->newest_echo, reading->echo_at);
	reading->feedback.rtt = rtt;
}

static bool has_bit(const uint64_t vector[MROCE_VECTOR_WORDS], int bit)
{
	return bit < MROCE_VECTOR_BITS && (vector[bit / 64] >> (bit % 64) & 1);
}

/* The first copy arrived after all. If a SACK had called it lost, the network reorders (§4.6.1). */
static void note_spurious(struct reading *reading, const struct mroce_sent *sent)
{
	struct mroce_recovery *recovery = &reading->qp->recovery;

	reading->flow->counts.spurious++;
	reading->qp->window.round.counts.spurious++;
	reading->qp->engine->budget.round.counts.spurious++;
	if (!(sent->flags & MROCE_SENT_PASSED) ||
	    reading->now < recovery->reordered_at + recovery->rtt.srtt)
		return;
	recovery->reordered_at = reading->now;
	recovery->reorder_quarters =
		MROCE_MIN(recovery->reorder_quarters + 1, REORDER_QUARTERS_MAX);
}

static void take_acked(struct reading *reading, struct mroce_sent *sent)
{
	uint32_t length = mroce_payload_length(reading->qp, sent);

	if ((sent->flags & MROCE_SENT_AGAIN) && reading->echo_at < sent->at)
		note_spurious(reading, sent);
	reading->feedback.acked++;
	reading->feedback.bytes += length;
	mroce_path_mtu_acked(&reading->qp->path_mtu, reading->flow->port, length);
	mroce_tx_flow_untrack(reading->qp, reading->flow, sent);
	mroce_list_append(&reading->acked, &sent->link);
}

static bool hole_is_loss(const struct reading *reading, const struct mroce_sent *sent)
{
	const struct mroce_qp *qp = reading->qp;
	uint64_t quarters = qp->recovery.reorder_quarters;

	switch (qp->settings.sack) {
	case MROCE_SACK_IMMEDIATE:
		return true;
	case MROCE_SACK_DELAYED:
		return mroce_seq_diff(reading->ack->max_fsn, sent->fsn) >
		       qp->settings.sack_tolerance * reading->flow->fwnd;
	case MROCE_SACK_ADAPTIVE:
		return !quarters ||
		       reading->now - sent->at > qp->recovery.rtt.srtt * (4 + quarters) / 4;
	default:
		return false;
	}
}

/* A packet that is still missing; passed if the receiver has a later FSN. */
static void judge_missing(struct reading *reading, struct mroce_sent *sent, bool passed)
{
	struct mroce_tx_flow *flow = reading->flow;
	/* The RTO's retransmission arrived, so what preceded it will not (§4.6). */
	bool lost = sent->at < flow->recovery_at && reading->echo_at >= flow->recovery_at;

	if (sent->flags & MROCE_SENT_LOST)
		return;
	if (passed && !(sent->flags & MROCE_SENT_AGAIN)) {
		sent->flags |= MROCE_SENT_PASSED;
		lost = lost || hole_is_loss(reading, sent);
	} else if (passed && !lost && reading->echo_at > sent->at) {
		flow->stalled = true;
	}
	if (lost) {
		mroce_tx_flow_mark_lost(reading->qp, flow, sent, 0);
		reading->feedback.lost++;
	}
	/* With SACK retransmission off, only the timer mends a hole; a young one may yet fill. */
	flow->stalled |= passed && reading->qp->settings.sack == MROCE_SACK_OFF &&
			 reading->now - sent->at > 2 * mroce_qp_srtt(reading->qp);
}

static void read_vectors(struct reading *reading)
{
	struct mroce_tx_flow *flow = reading->flow;
	const struct mroce_ack *ack = reading->ack;

	flow->stalled = false;
	mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
		int bit = mroce_seq_diff(sent->fsn, ack->cumulative_fsn) - 1;

		if (mroce_seq_before(ack->max_fsn, sent->fsn)) {
			if (sent->at >= flow->recovery_at && !(sent->flags & MROCE_SENT_AGAIN))
				break;
			judge_missing(reading, sent, false);
		} else if (bit >= 0 && has_bit(ack->refused, bit)) {
			mroce_tx_flow_untrack(reading->qp, flow, sent);
			mroce_rnr_refused(reading->qp, sent, ack->status, reading->now);
		} else if (bit < 0 || has_bit(ack->sacked, bit)) {
			take_acked(reading, sent);
		} else {
			judge_missing(reading, sent,
				      ack->status != MROCE_ACK_IN_ORDER &&
					      sent->fsn != ack->max_fsn);
		}
	}
}

static void tell_messages(struct reading *reading)
{
	struct mroce_qp *qp = reading->qp;

	mroce_list_for_each (&reading->acked, sent, struct mroce_sent, link) {
		struct mroce_tag *tag =
			mroce_qp_running(qp) ? mroce_qp_tag(qp, sent->wr->tag) : NULL;

		if (tag && mroce_wr_is_response(sent->wr)) {
			mroce_response_acked(tag, sent->wr);
		} else if (tag) {
			if (tag->sq.hold != MROCE_HOLD_NONE)
				mroce_rnr_acked(tag, sent);
			mroce_requester_acked(tag, sent->wr);
		}
		mroce_pool_put(&qp->engine->sent_pool, sent);
	}
}

static void input_ack(struct reading *reading)
{
	struct mroce_qp *qp = reading->qp;
	struct mroce_tx_flow *flow = reading->flow;
	const struct mroce_ack *ack = reading->ack;

	qp->engine->counters.acks_received++;
	qp->engine->counters.marks_received += ack->cnp;
	reading->feedback.marked = ack->cnp;
	reading->feedback.in_flight = qp->in_flight;
	reading->feedback.window_limited = flow->in_flight >= flow->fwnd;
	mroce_list_init(&reading->acked);
	mroce_budget_excuse(qp, false);
	sample_rtt(reading);
	read_vectors(reading);
	/* The peer has taken or refused some packet, so its QP is there. */
	if (qp->in_flight < reading->feedback.in_flight)
		qp->hrnr.since = 0;
	qp->tx_bytes += reading->feedback.bytes;
	qp->marks += ack->cnp;
	flow->marks += ack->cnp;
	qp->paths.strikes[flow->port] = 0;
	/* An ACK of an older packet may have come by a way that the flow has left. */
	if (reading->echo_at >= flow->recovery_at)
		mroce_steering_prove(qp, flow->port, flow->entropy);
	mroce_timeout_acked(qp, flow, reading->now);
	mroce_ports_remote(qp, ack->active_ports, reading->now);
	mroce_window_feedback(qp, flow, &reading->feedback, reading->now);
	/* Only now, so that this ACK's RTT does not move the cap that judged it (§6.3.3). */
	mroce_rate_apply(qp, ack->rate_hint);
	mroce_budget_feedback(qp, &reading->feedback, reading->now);
	tell_messages(reading);
	mroce_qp_schedule(qp);
}

static const struct mroce_sent *find_sent(const struct mroce_tx_flow *flow, uint16_t fsn)
{
	mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
		if (sent->fsn == fsn)
			return sent;
	}
	return NULL;
}

/* An unknown status is an error too (§8.5.6). */
static void input_error(struct reading *reading)
{
	struct mroce_qp *qp = reading->qp;
	struct mroce_counters *counters = &qp->engine->counters;
	const struct mroce_sent *sent = find_sent(reading->flow, reading->ack->cumulative_fsn);
	enum mroce_status status = MROCE_REMOTE_OPERATION;

	if (reading->ack->status == MROCE_NAK_INVALID) {
		counters->nak_invalid_received++;
		status = MROCE_REMOTE_INVALID;
	} else if (reading->ack->status == MROCE_NAK_ADDRESS) {
		counters->nak_address_received++;
		status = MROCE_REMOTE_ACCESS;
	} else {
		counters->nak_operational_received++;
		/* The peer's whole QP may be in error. */
		mroce_qp_confirm(qp);
	}
	if (sent && mroce_wr_is_response(sent->wr))
		mroce_qp_fail(qp, status);
	else if (sent)
		mroce_requester_fail(mroce_qp_tag(qp, sent->wr->tag), sent->wr->msn, status);
}

void mroce_ack_input(struct mroce_qp *qp, const struct mroce_packet *packet, uint64_t now)
{
	uint32_t age = (uint32_t)now - packet->ack.echo_timestamp;
	struct reading reading = {.qp = qp,
				  .flow = mroce_qp_flow(qp, packet->flow_id),
				  .ack = &packet->ack,
				  .now = now,
				  .echo_at = now - MROCE_MIN(age, now)};
	uint8_t kind = mroce_ack_kind(packet->ack.status);

	if (discarded(&reading))
		return;
	if (is_cumulative(kind)) {
		input_ack(&reading);
	} else if (kind == MROCE_ACK_HRNR) {
		mroce_rnr_hrnr(qp, packet->ack.status, now);
	} else if (kind != MROCE_NAK_FLOW_ID) {
		input_error(&reading);
	} else if (packet->flow_id) {
		/* The count of flows is optional (§8.5.6). */
		uint16_t flows = packet->ack.rate_hint ? packet->ack.rate_hint : packet->flow_id;

		qp->engine->counters.nak_flow_received++;
		mroce_flows_limit(qp, MROCE_MIN(flows, packet->flow_id));
	}
}
