/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each flow's timer: the tail-loss probe (§4.7), and then the RTO (§4.5). */
#include "engine/qp/qp.h"

#define BACKOFF_SHIFT_MAX 16
/* After so many timeouts in a silence, the paths may be dead or the peer restarted. */
#define SCOUT_AFTER 4

uint64_t mroce_qp_srtt(const struct mroce_qp *qp)
{
	return qp->recovery.rtt.srtt ? qp->recovery.rtt.srtt : qp->settings.default_rtt;
}

/* A flow that has just changed its path knows less than its QP, so the larger estimate counts. */
static uint64_t expected_ack(const struct mroce_qp *qp, const struct mroce_tx_flow *flow)
{
	if (!qp->recovery.rtt.srtt)
		return 3 * qp->settings.default_rtt;
	return MROCE_MAX(mroce_rtt_bound(&qp->recovery.rtt), mroce_rtt_bound(&flow->rtt));
}

/* §4.5.2 */
static uint64_t rto(const struct mroce_qp *qp, const struct mroce_tx_flow *flow, uint32_t timeouts)
{
	const struct mroce_qp_settings *settings = &qp->settings;
	uint64_t value = expected_ack(qp, flow) + settings->rto_offset;

	value = MROCE_MAX(value, MROCE_MAX(settings->rto_min, flow->rtt.latest));
	if (timeouts > settings->rto_linear)
		value <<= MROCE_MIN(timeouts - settings->rto_linear, BACKOFF_SHIFT_MAX);
	/* §10.4 */
	if (settings->qp_timeout && !qp->recovery.rtt.srtt && !timeouts)
		value = MROCE_MIN(value, MROCE_VERBS_TIMEOUT_UNIT << settings->qp_timeout);
	return MROCE_MIN(value, settings->rto_max);
}

static bool probe_is_next(const struct mroce_qp *qp, const struct mroce_tx_flow *flow)
{
	return qp->settings.tail_probe && qp->recovery.rtt.srtt && !flow->probed && !flow->timeouts;
}

/*
 * An ACK may only bring the RTO forward (§4.5.2), so it falls short while a queue builds. The probe
 * goes first, and follows the current estimate.
 */
static uint64_t deadline(const struct mroce_qp *qp, const struct mroce_tx_flow *flow)
{
	uint64_t srtt = qp->recovery.rtt.srtt;
	uint64_t wait;

	if (!probe_is_next(qp, flow))
		return flow->rto_at;
	wait = MROCE_MAX(expected_ack(qp, flow), srtt + srtt / 2);
	wait = MROCE_MAX(wait, qp->settings.tail_probe);
	return flow->sent_at + MROCE_MIN(wait, qp->settings.rto_max);
}

static void wake_at(struct mroce_qp *qp, uint64_t at)
{
	qp->recovery.timer_at = MROCE_MIN(qp->recovery.timer_at, at);
	mroce_qp_wake_at(qp, at);
}

void mroce_timeout_restart(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint64_t now)
{
	flow->sent_at = now;
	flow->rto_at = now + rto(qp, flow, flow->timeouts);
	wake_at(qp, deadline(qp, flow));
}

/* The peer is back. The ACKs that it owes are right behind its first sign. */
static void end_silence(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_recovery *recovery = &qp->recovery;

	recovery->silent_timeouts = 0;
	recovery->hush_until = now + recovery->min_rtt + qp->settings.rto_offset;
	wake_at(qp, recovery->hush_until);
}

void mroce_timeout_acked(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint64_t now)
{
	flow->timeouts = 0;
	flow->probed = false;
	if (flow->in_flight) {
		uint64_t sooner = flow->sent_at + rto(qp, flow, 0);

		flow->rto_at = MROCE_MIN(flow->rto_at, sooner);
		wake_at(qp, deadline(qp, flow));
	}
	if (qp->recovery.silent_timeouts)
		end_silence(qp, now);
}

void mroce_timeout_answered(struct mroce_qp *qp, uint64_t now)
{
	qp->recovery.newest_echo = now;
	end_silence(qp, now);
}

/* Its ACK shows all that is still missing. Or each further probe would mend one packet only. */
static void fire_probe(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint64_t now)
{
	flow->probed = true;
	if (qp->settings.sack != MROCE_SACK_OFF)
		flow->recovery_at = now;
	mroce_tx_flow_mark_lost(qp, flow, mroce_list_last(&flow->sent, struct mroce_sent, link),
				MROCE_SENT_TIMEOUT | MROCE_SENT_TAIL_PROBE);
}

static void fire_rto(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint64_t now)
{
	uint32_t count = 0;

	flow->timeouts += flow->timeouts < UINT16_MAX;
	flow->recovery_at = now;
	mroce_path_mtu_suspect(qp, flow->port, mroce_payload_length(qp, mroce_tx_flow_oldest(flow)),
			       now);
	mroce_steering_retry(qp, flow);
	mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
		mroce_tx_flow_mark_lost(qp, flow, sent, MROCE_SENT_TIMEOUT);
		if (++count == qp->settings.rto_count)
			break;
	}
}

/*
 * If a packet sent later has arrived, the fault is this flow's. If not, the peer may only be off
 * its CPU, and one flow asks on behalf of all: the others wait for that answer.
 */
static void fire(struct mroce_qp *qp, struct mroce_tx_flow *flow, bool overtaken, uint64_t now)
{
	struct mroce_recovery *recovery = &qp->recovery;
	bool is_rto = !probe_is_next(qp, flow);

	if (overtaken)
		mroce_health_strike(qp, flow, is_rto, now);
	if (is_rto)
		fire_rto(qp, flow, now);
	else
		fire_probe(qp, flow, now);
	if (overtaken || is_rto)
		mroce_window_feedback(qp, flow, &(struct mroce_feedback){.lost = 1}, now);
	if (!overtaken) {
		recovery->silent_timeouts++;
		recovery->hush_until = now + rto(qp, flow, recovery->silent_timeouts - 1);
		recovery->next_to_scan = flow->id + 1U;
		if (qp->engine->budget.newest_echo > flow->sent_at)
			mroce_budget_excuse(qp, true);
		if (recovery->silent_timeouts >= SCOUT_AFTER)
			mroce_health_scout(qp);
	}
	mroce_timeout_restart(qp, flow, now);
}

static uint64_t expire_flow(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint64_t now)
{
	bool overtaken = qp->recovery.newest_echo > flow->sent_at;
	uint64_t at = deadline(qp, flow);

	if (!overtaken || !qp->recovery.silent_timeouts)
		at = MROCE_MAX(at, qp->recovery.hush_until);
	if (at > now)
		return at;
	/* Its timer starts again when the pacer lets the retransmission go. */
	if (flow->lost && qp->window.paced_until > now)
		return qp->window.paced_until + qp->settings.rto_min;
	fire(qp, flow, overtaken, now);
	return deadline(qp, flow);
}

uint64_t mroce_timeout_expire(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_recovery *recovery = &qp->recovery;
	uint32_t count = qp->tx_flows.count;
	uint32_t first = recovery->next_to_scan;
	uint64_t next = MROCE_NEVER;

	if (recovery->timer_at > now)
		return recovery->timer_at;
	/* The end of an HRNR's hold restarts every timer. */
	for (uint32_t i = 0; i < count && qp->in_flight && !qp->hrnr.until; i++) {
		struct mroce_tx_flow *flow = mroce_qp_flow(qp, (first + i) % count);
		uint64_t at = flow->in_flight ? expire_flow(qp, flow, now) : MROCE_NEVER;

		next = MROCE_MIN(next, at);
	}
	/* The clock may be coarse, which spares a scan for every flow. */
	recovery->timer_at = MROCE_MAX(next, now + recovery->rtt.srtt / 8);
	return recovery->timer_at;
}
