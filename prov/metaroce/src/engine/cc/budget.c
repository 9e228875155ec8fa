/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Thousands of QPs overflow a network even at one packet each, so a device caps their sum. The cap
 * follows the queueing delay as one QP's window would, with room for several QPs' queues.
 */
#include <math.h>

#include "engine/qp/qp.h"

#define QUEUES 4
#define GAIN 0.5
#define BACKOFF 0.8
/* Trouble with more than one packet in so many is congestion, whatever the delay. */
#define TROUBLE 16

static double least(const struct mroce_qp *qp)
{
	return 2.0 * (double)qp->settings.initial_window / qp->peer.mtu;
}

static void evaluate(struct mroce_budget *budget, const struct mroce_qp *qp, uint64_t now)
{
	const struct mroce_round *round = &budget->round;
	const struct metaroce_cc_counts *counts = &round->counts;
	double rate = counts->delivered / (double)(now - round->started_at);
	double delay = (double)round->rtt_sum / MROCE_MAX(round->samples, 1);
	double queues = QUEUES * (double)qp->settings.target_queue * qp->engine->attr.port_count;
	double spare = queues / qp->peer.mtu + rate * ((double)qp->settings.target_delay - delay);
	double trouble = (double)counts->retransmitted - counts->spurious + counts->marked;

	if (trouble * TROUBLE > counts->delivered)
		budget->limit *= BACKOFF;
	else if (spare < 0 || round->window_limited)
		budget->limit *= MROCE_CLAMP(1 + GAIN * spare / budget->limit, BACKOFF, 2);
	budget->limit = fmax(budget->limit, least(qp));
	budget->round = (struct mroce_round){.started_at = now};
}

void mroce_budget_feedback(struct mroce_qp *qp, const struct mroce_feedback *feedback, uint64_t now)
{
	struct mroce_budget *budget = &qp->engine->budget;
	struct mroce_feedback queueing = *feedback;

	budget->newest_echo = MROCE_MAX(budget->newest_echo, qp->recovery.newest_echo);
	budget->leak_at = now + qp->settings.rto_min;
	queueing.rtt = feedback->rtt - qp->recovery.min_rtt + 1;
	mroce_round_add(&budget->round, &queueing);
	if (now - budget->round.started_at >= mroce_qp_srtt(qp))
		evaluate(budget, qp, now);
}

bool mroce_budget_admits(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_budget *budget = &qp->engine->budget;
	/* One QP alone is limited by its own window only. */
	uint32_t others = budget->in_flight - (qp->excused ? 0 : qp->in_flight);

	budget->limit = fmax(budget->limit, least(qp));
	if (!budget->in_flight)
		budget->leak_at = now + qp->settings.rto_min;
	if (!others || budget->in_flight < fmax(budget->limit, qp->window.qwnd))
		return true;
	budget->round.window_limited = true;
	/* It may all be on its way to dead peers. A trickle finds out whether others answer. */
	if (now >= budget->leak_at) {
		budget->leak_at = now + qp->settings.rto_min;
		return true;
	}
	budget->blocked = true;
	return false;
}

void mroce_budget_excuse(struct mroce_qp *qp, bool excused)
{
	struct mroce_budget *budget = &qp->engine->budget;

	if (qp->excused == excused)
		return;
	qp->excused = excused;
	budget->in_flight =
		excused ? budget->in_flight - qp->in_flight : budget->in_flight + qp->in_flight;
	budget->blocked = false;
}
