/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/sack.h"

#include "engine/reliability/timeout.h"

#define REORDER_QUARTERS_MAX 8

/*
 * MaxAckAge guards against FSNs that wrapped. A host can hold an ACK for thousands of round trips
 * and be merely slow, so the limit applies only once the flow has used a quarter of its space.
 */
static bool too_old(const struct mroce_sack *sack)
{
	const struct mroce_tracker *tracker = sack->tracker;
	const struct mroce_rtt *rtt = sack->flow->rtt.srtt ? &sack->flow->rtt : &tracker->rtt;
	uint64_t limit =
		(uint64_t)tracker->settings->max_ack_age * ((uint64_t)rtt->srtt + rtt->mdev);

	return sack->echo_at < sack->flow->quarter_at[1] &&
	       sack->now - sack->echo_at > MROCE_MIN(2ULL * tracker->rto_max, limit);
}

static bool count(uint64_t *counter)
{
	++*counter;
	return true;
}

bool mroce_sack_discards(struct mroce_sack *sack, bool bad_cdmsn)
{
	struct mroce_counters *counters = sack->tracker->counters;
	const struct mroce_ack *ack = sack->ack;
	uint32_t age = (uint32_t)sack->now - ack->echo_timestamp;

	sack->echo_at = sack->now - MROCE_MIN(age, sack->now);
	if (!sack->flow)
		return count(&counters->ack_drop_cumulative);
	if (mroce_seq_before(ack->max_fsn, mroce_outflow_una(sack->flow)))
		return count(&counters->ack_drop_stale);
	if (!mroce_seq_before(ack->cumulative_fsn, sack->flow->nxt))
		return count(&counters->ack_drop_cumulative);
	if (!mroce_seq_before(ack->max_fsn, sack->flow->nxt))
		return count(&counters->ack_drop_max_fsn);
	if (mroce_seq_before(ack->max_fsn, ack->cumulative_fsn))
		return count(&counters->ack_drop_order);
	if (bad_cdmsn)
		return count(&counters->ack_drop_cdmsn);
	return too_old(sack) && count(&counters->ack_drop_age);
}

static void smooth(struct mroce_rtt *rtt, uint32_t sample, double alpha)
{
	double error = (double)sample - rtt->srtt;

	rtt->latest = sample;
	if (!rtt->srtt) {
		rtt->srtt = sample;
		rtt->mdev = sample / 2;
		return;
	}
	rtt->mdev = (uint32_t)(rtt->mdev + alpha * ((error < 0 ? -error : error) - rtt->mdev));
	rtt->srtt = (uint32_t)(rtt->srtt + alpha * error);
}

/*
 * The bound on the RTO also bounds a sample, and follows the samples only once in a round trip. So
 * it soon fits a long path, while all the late ACKs of a peer that was stopped count as one.
 */
static uint32_t bounded_rtt(const struct mroce_sack *sack)
{
	struct mroce_tracker *tracker = sack->tracker;

	/* A first sample that was cut short would become the least RTT. */
	if (!tracker->rtt.srtt && tracker->settings->rto_max == MROCE_AUTO)
		return (uint32_t)MROCE_MAX(sack->now - sack->echo_at, 1);
	if (sack->echo_at >= tracker->rto_max_at) {
		mroce_tracker_bound_rto(tracker);
		tracker->rto_max_at = sack->now;
	}
	return (uint32_t)MROCE_CLAMP(sack->now - sack->echo_at, 1, 2ULL * tracker->rto_max);
}

static void sample_rtt(struct mroce_sack *sack)
{
	struct mroce_tracker *tracker = sack->tracker;
	uint32_t rtt = bounded_rtt(sack);
	uint32_t microseconds = rtt / MROCE_US;
	int bucket = microseconds ? 32 - __builtin_clz(microseconds) : 0;

	tracker->counters->rtt[MROCE_MIN(bucket, MROCE_RTT_BUCKETS - 1)]++;
	smooth(&sack->flow->rtt, rtt, tracker->settings->alpha_flow);
	smooth(&tracker->rtt, rtt, tracker->settings->alpha_qp);
	if (!tracker->min_rtt || rtt < tracker->min_rtt)
		tracker->min_rtt = rtt;
	tracker->newest_acked_at = MROCE_MAX(tracker->newest_acked_at, sack->echo_at);
	sack->feedback.rtt = rtt;
	sack->feedback.srtt = tracker->rtt.srtt;
	sack->feedback.min_rtt = tracker->min_rtt;
}

static bool has_bit(const uint64_t vector[MROCE_VECTOR_WORDS], int bit)
{
	return bit < MROCE_VECTOR_BITS && (vector[bit / 64] >> (bit % 64) & 1);
}

/* The first copy arrived after all. If a SACK had called it lost, the network reorders (§4.6.1). */
static void note_spurious(struct mroce_sack *sack, const struct mroce_sent *sent)
{
	struct mroce_tracker *tracker = sack->tracker;

	sack->feedback.spurious++;
	if (!(sent->flags & MROCE_SENT_HOLE) ||
	    sack->now < tracker->reordered_at + tracker->rtt.srtt)
		return;
	tracker->reordered_at = sack->now;
	tracker->reorder_quarters = MROCE_MIN(tracker->reorder_quarters + 1, REORDER_QUARTERS_MAX);
}

/*
 * The ACK came too soon for the second copy, or echoes a packet about as old as the first. One that
 * echoes a packet from just before the second may only show that the second overtook it.
 */
static bool first_copy_arrived(const struct mroce_sack *sack, const struct mroce_sent *sent)
{
	uint64_t soon = sack->tracker->min_rtt * 3ULL / 4;

	return sack->echo_at + soon < sent->at ||
	       (sack->echo_at < sent->at && sack->now < sent->at + soon);
}

static void take_acked(struct mroce_sack *sack, struct mroce_sent *sent)
{
	if ((sent->flags & MROCE_SENT_AGAIN) && first_copy_arrived(sack, sent))
		note_spurious(sack, sent);
	else if (sent->flags & MROCE_SENT_AGAIN)
		mroce_triple_mended(&sack->tracker->triples, sent);
	if (sent->length == sack->tracker->longest)
		sack->tracker->longest_acked_at = sack->now;
	sack->feedback.acked++;
	sack->feedback.bytes += sent->length;
	mroce_tracker_remove(sack->tracker, sack->flow, sent, sack->now);
	mroce_list_append(&sack->acked, &sent->link);
}

static bool hole_is_loss(const struct mroce_sack *sack, const struct mroce_sent *sent)
{
	const struct mroce_tracker *tracker = sack->tracker;
	uint64_t quarters = tracker->reorder_quarters;

	switch (tracker->settings->sack) {
	case MROCE_SACK_IMMEDIATE:
		return true;
	case MROCE_SACK_DELAYED:
		return mroce_seq_diff(sack->ack->max_fsn, sent->fsn) >
		       tracker->settings->sack_tolerance * sack->fwnd;
	case MROCE_SACK_ADAPTIVE:
		return !quarters || sack->now - sent->at > tracker->rtt.srtt * (4 + quarters) / 4;
	default:
		return false;
	}
}

/* A packet that is still missing; passed if the receiver has a later FSN. */
static void judge_missing(struct mroce_sack *sack, struct mroce_sent *sent, bool passed)
{
	struct mroce_outflow *flow = sack->flow;
	/* The RTO's retransmission arrived, so what preceded it will not (§4.6). */
	bool lost = sent->at < flow->recovery_at && sack->echo_at >= flow->recovery_at;

	if (sent->flags & MROCE_SENT_LOST)
		return;
	if (passed && !(sent->flags & MROCE_SENT_AGAIN)) {
		sent->flags |= MROCE_SENT_HOLE;
		lost = lost || hole_is_loss(sack, sent);
	} else if (passed && !lost && sack->echo_at > sent->at) {
		flow->stalled = true;
	}
	if (lost) {
		mroce_tracker_count_loss(sack->tracker, sent);
		mroce_tracker_mark_lost(sack->tracker, flow, sent, 0);
		sack->feedback.lost++;
	}
	/* With SACK retransmission off, only the timer mends a hole; a young one may yet fill. */
	flow->stalled |= passed && sack->tracker->settings->sack == MROCE_SACK_OFF &&
			 sack->now - sent->at > 2 * mroce_tracker_srtt(sack->tracker);
}

static void read_vectors(struct mroce_sack *sack)
{
	struct mroce_outflow *flow = sack->flow;
	const struct mroce_ack *ack = sack->ack;

	flow->stalled = false;
	mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
		int bit = mroce_seq_diff(sent->fsn, ack->cumulative_fsn) - 1;

		if (mroce_seq_before(ack->max_fsn, sent->fsn)) {
			if (sent->at >= flow->recovery_at && !(sent->flags & MROCE_SENT_AGAIN))
				break;
			judge_missing(sack, sent, false);
		} else if (bit >= 0 && has_bit(ack->refused, bit)) {
			mroce_tracker_remove(sack->tracker, flow, sent, sack->now);
			mroce_list_append(&sack->refused, &sent->link);
		} else if (bit < 0 || has_bit(ack->sacked, bit)) {
			take_acked(sack, sent);
		} else {
			judge_missing(sack, sent,
				      ack->status != MROCE_ACK_IN_ORDER &&
					      sent->fsn != ack->max_fsn);
		}
	}
}

void mroce_sack_read(struct mroce_sack *sack)
{
	struct mroce_tracker *tracker = sack->tracker;
	struct mroce_feedback *feedback = &sack->feedback;
	struct mroce_outflow *flow = sack->flow;

	*feedback =
		(struct mroce_feedback){.marked = sack->ack->cnp, .in_flight = tracker->in_flight};
	mroce_list_init(&sack->acked);
	mroce_list_init(&sack->refused);
	sample_rtt(sack);
	read_vectors(sack);
	mroce_timeout_acked(tracker, flow, sack->now);
	tracker->counters->acks_received++;
	tracker->counters->marks_received += feedback->marked;
	tracker->bytes += feedback->bytes;
	tracker->marks += feedback->marked;
	flow->marks += feedback->marked;
	flow->counts.delivered += feedback->acked;
	flow->counts.marked += feedback->marked;
	flow->counts.spurious += feedback->spurious;
}
