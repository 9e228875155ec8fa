/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/timeout.h"

#include "engine/peer.h"

#define BACKOFF_SHIFT_MAX 16

/* The time within which an ACK is expected. */
static uint64_t bound(const struct mroce_rtt *rtt)
{
	return rtt->srtt + 4ULL * rtt->mdev;
}

/* A flow that has just changed its path knows less than its QP, so the larger estimate counts. */
static uint64_t expected_ack(const struct mroce_tracker *tracker, const struct mroce_outflow *flow)
{
	if (!tracker->rtt.srtt)
		return 3 * tracker->settings->default_rtt;
	return MROCE_MAX(bound(&tracker->rtt), bound(&flow->rtt));
}

/* §4.5.2 */
static uint64_t rto(const struct mroce_tracker *tracker, const struct mroce_outflow *flow,
		    uint32_t timeouts)
{
	const struct mroce_qp_settings *settings = tracker->settings;
	uint64_t value = expected_ack(tracker, flow) + settings->rto_offset;

	value = MROCE_MAX(value, MROCE_MAX(settings->rto_min, flow->rtt.latest));
	if (timeouts > settings->rto_linear)
		value <<= MROCE_MIN(timeouts - settings->rto_linear, BACKOFF_SHIFT_MAX);
	/* §10.4 */
	if (settings->qp_timeout && !tracker->rtt.srtt && !timeouts)
		value = MROCE_MIN(value, MROCE_VERBS_TIMEOUT_UNIT << settings->qp_timeout);
	return MROCE_MIN(value, tracker->rto_max);
}

static bool probe_is_next(const struct mroce_tracker *tracker, const struct mroce_outflow *flow)
{
	return tracker->settings->tail_probe && tracker->rtt.srtt && !flow->probed &&
	       !flow->timeouts;
}

/*
 * An ACK may only bring the RTO forward (§4.5.2), so it falls short while a queue builds. The probe
 * goes first, and follows the current estimate.
 */
static uint64_t deadline(const struct mroce_tracker *tracker, const struct mroce_outflow *flow)
{
	uint64_t srtt = tracker->rtt.srtt;
	uint64_t wait;

	if (!probe_is_next(tracker, flow))
		return flow->rto_at;
	wait = MROCE_MAX(expected_ack(tracker, flow), srtt + srtt / 2);
	wait = MROCE_MAX(wait, tracker->settings->tail_probe);
	return flow->sent_at + MROCE_MIN(wait, tracker->rto_max);
}

static void wake_at(struct mroce_tracker *tracker, uint64_t at)
{
	tracker->timer_at = MROCE_MIN(tracker->timer_at, at);
}

void mroce_timeout_restart(struct mroce_tracker *tracker, struct mroce_outflow *flow, uint64_t now)
{
	flow->sent_at = now;
	flow->rto_at = now + rto(tracker, flow, flow->timeouts);
	wake_at(tracker, deadline(tracker, flow));
}

/* The peer is back. Its ACKs of what it had queued are right behind its first sign. */
static void end_silence(struct mroce_tracker *tracker, uint64_t now)
{
	tracker->silent_timeouts = 0;
	tracker->defer_until = now + tracker->min_rtt + tracker->settings->rto_offset;
	wake_at(tracker, tracker->defer_until);
}

void mroce_timeout_acked(struct mroce_tracker *tracker, struct mroce_outflow *flow, uint64_t now)
{
	flow->timeouts = 0;
	flow->probed = false;
	if (flow->in_flight) {
		uint64_t sooner = flow->sent_at + rto(tracker, flow, 0);

		flow->rto_at = MROCE_MIN(flow->rto_at, sooner);
		wake_at(tracker, deadline(tracker, flow));
	}
	if (tracker->silent_timeouts)
		end_silence(tracker, now);
}

void mroce_timeout_answered(struct mroce_tracker *tracker, uint64_t now)
{
	tracker->newest_acked_at = now;
	end_silence(tracker, now);
}

void mroce_timeout_resend_all(struct mroce_tracker *tracker, uint64_t now)
{
	for (uint32_t id = 0; id < tracker->flows.count; id++) {
		struct mroce_outflow *flow = mroce_tracker_flow(tracker, id);

		mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link)
			mroce_tracker_mark_lost(tracker, flow, sent, MROCE_SENT_AFTER_HRNR);
		flow->progress_at = now;
		if (flow->in_flight)
			mroce_timeout_restart(tracker, flow, now);
	}
}

static struct mroce_sent *newest(const struct mroce_outflow *flow)
{
	return mroce_list_last(&flow->sent, struct mroce_sent, link);
}

/* Setting recovery_at lets the probe's ACK resend every hole, and not only one for each probe. */
static void fire_probe(struct mroce_tracker *tracker, struct mroce_outflow *flow, uint64_t now)
{
	flow->probed = true;
	if (tracker->settings->sack != MROCE_SACK_OFF)
		flow->recovery_at = now;
	mroce_tracker_mark_lost(tracker, flow, newest(flow),
				MROCE_SENT_TIMEOUT | MROCE_SENT_TAIL_PROBE);
}

static void fire_rto(struct mroce_tracker *tracker, struct mroce_outflow *flow, uint64_t now)
{
	uint32_t count = 0;

	flow->timeouts += flow->timeouts < UINT16_MAX;
	flow->recovery_at = now;
	mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
		mroce_tracker_mark_lost(tracker, flow, sent, MROCE_SENT_TIMEOUT);
		if (++count == tracker->settings->rto_count)
			break;
	}
}

static struct mroce_sent *oldest_trimmed(const struct mroce_outflow *flow)
{
	mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
		if (sent->flags & MROCE_SENT_TRIMMED)
			return sent;
	}
	return NULL;
}

/*
 * A trimmed packet that waits for the window explains why no ACK has come: it may be the one that
 * asked for it. So it goes as a probe, unless the flow has nothing else in the network.
 */
static void fire_trimmed(struct mroce_tracker *tracker, struct mroce_outflow *flow,
			 struct mroce_sent *trimmed, uint64_t now)
{
	if (flow->lost < flow->in_flight)
		mroce_tracker_mark_lost(tracker, flow, trimmed,
					MROCE_SENT_TIMEOUT | MROCE_SENT_TAIL_PROBE);
	mroce_timeout_restart(tracker, flow, now);
}

static void fire(struct mroce_tracker *tracker, struct mroce_outflow *flow, uint64_t now,
		 struct mroce_timeout *timeout)
{
	struct mroce_sent *trimmed = tracker->trimmed ? oldest_trimmed(flow) : NULL;

	if (trimmed) {
		*timeout = (struct mroce_timeout){.flow_id = flow->id, .trimmed = true};
		fire_trimmed(tracker, flow, trimmed, now);
		return;
	}
	*timeout = (struct mroce_timeout){
		.flow_id = flow->id,
		.rto = !probe_is_next(tracker, flow),
		.overtaken = tracker->newest_acked_at > flow->sent_at,
		.congested =
			tracker->newest_trimmed_at &&
			tracker->newest_trimmed_at + mroce_tracker_srtt(tracker) >= flow->sent_at,
		.silent_timeouts = tracker->silent_timeouts,
		.sent_at = flow->sent_at,
		.length = mroce_outflow_oldest(flow)->length};
	/* A silence counts as one loss, however many timers fire in it. */
	if (timeout->overtaken || !tracker->silent_timeouts)
		tracker->unanswered += mroce_tracker_count_loss(
			tracker, timeout->rto ? mroce_outflow_oldest(flow) : newest(flow));
	if (timeout->rto)
		fire_rto(tracker, flow, now);
	else
		fire_probe(tracker, flow, now);
	timeout->timeouts = flow->timeouts;
	if (!timeout->overtaken) {
		tracker->defer_until = now + rto(tracker, flow, tracker->silent_timeouts++);
		tracker->next_to_scan = flow->id + 1U;
	}
	mroce_timeout_restart(tracker, flow, now);
}

/* When the flow's timer fires, given the peer's silence and the pacer. */
static uint64_t due_at(const struct mroce_tracker *tracker, const struct mroce_outflow *flow,
		       const struct mroce_timeout_scan *scan)
{
	uint64_t at = deadline(tracker, flow);

	if (tracker->newest_acked_at <= flow->sent_at || !tracker->silent_timeouts)
		at = MROCE_MAX(at, tracker->defer_until);
	/* Its timer starts again when the pacer lets the retransmission go. */
	if (at <= scan->now && flow->lost && scan->paced_until > scan->now)
		return scan->paced_until + tracker->settings->rto_min;
	return at;
}

void mroce_timeout_expire(struct mroce_tracker *tracker, const struct mroce_timeout_scan *scan)
{
	uint32_t first = tracker->next_to_scan;
	uint32_t count = tracker->flows.count;
	uint64_t next = MROCE_NEVER;

	for (uint32_t i = 0; i < count && tracker->in_flight && !scan->held; i++) {
		struct mroce_outflow *flow = mroce_tracker_flow(tracker, (first + i) % count);
		uint64_t at = flow->in_flight ? due_at(tracker, flow, scan) : MROCE_NEVER;

		if (at <= scan->now) {
			struct mroce_timeout timeout;

			fire(tracker, flow, scan->now, &timeout);
			at = deadline(tracker, flow);
			scan->fired(tracker, &timeout, scan->now);
		}
		next = MROCE_MIN(next, at);
	}
	/* A coarse grain spares a scan for every flow. */
	tracker->timer_at = MROCE_MAX(next, scan->now + tracker->rtt.srtt / 8);
}
