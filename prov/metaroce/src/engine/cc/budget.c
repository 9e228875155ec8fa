/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/budget.h"

#include <math.h>

#define QUEUES 4
#define GAIN 0.5
#define BACKOFF 0.8
/* Loss or marks on more than one packet in so many are congestion, whatever the delay. */
#define TROUBLE 16

static double least(const struct mroce_window *window)
{
	return 2.0 * (double)window->settings->initial_window / window->mtu;
}

static void evaluate(struct mroce_budget *budget, const struct mroce_window *window, uint64_t now)
{
	const struct mroce_qp_settings *settings = window->settings;
	const struct mroce_round *round = &budget->round;
	const struct metaroce_cc_counts *counts = &round->counts;
	double rate = counts->delivered / (double)(now - round->started_at);
	double delay = (double)round->rtt_sum / MROCE_MAX(round->samples, 1);
	double queues = QUEUES * (double)settings->target_queue * budget->port_count;
	double spare = queues / window->mtu + rate * ((double)settings->target_delay - delay);
	double trouble = (double)counts->retransmitted - counts->spurious + counts->marked;

	if (trouble * TROUBLE > counts->delivered)
		budget->limit *= BACKOFF;
	else if (spare < 0 || round->window_limited)
		budget->limit *= MROCE_CLAMP(1 + GAIN * spare / budget->limit, BACKOFF, 2);
	budget->limit = fmax(budget->limit, least(window));
	budget->round = (struct mroce_round){.started_at = now};
}

void mroce_budget_feedback(struct mroce_budget *budget, const struct mroce_window *window,
			   struct mroce_feedback feedback, uint64_t acked_at, uint64_t now)
{
	budget->newest_acked_at = MROCE_MAX(budget->newest_acked_at, acked_at);
	budget->trickle_at = now + window->settings->rto_min;
	/* Peers are at different distances, so only the queueing delay is comparable. */
	feedback.rtt = feedback.rtt - feedback.min_rtt + 1;
	mroce_round_add(&budget->round, &feedback);
	if (now - budget->round.started_at >= feedback.srtt)
		evaluate(budget, window, now);
}

static uint32_t counted(const struct mroce_budget_share *share)
{
	return share->exempt ? 0 : share->in_flight;
}

bool mroce_budget_admits(struct mroce_budget *budget, const struct mroce_budget_share *share,
			 const struct mroce_window *window, uint32_t granted, uint64_t now)
{
	budget->limit = fmax(budget->limit, least(window));
	if (!budget->in_flight)
		budget->trickle_at = now + window->settings->rto_min;
	/* One QP alone is limited by its own window only. */
	if (budget->in_flight == counted(share) || budget->in_flight < fmax(budget->limit, granted))
		return true;
	budget->round.window_limited = true;
	/* It may all be on its way to dead peers. A trickle finds out whether others answer. */
	if (now >= budget->trickle_at) {
		budget->trickle_at = now + window->settings->rto_min;
		return true;
	}
	budget->blocked = true;
	return false;
}

void mroce_budget_set_share(struct mroce_budget *budget, struct mroce_budget_share *share,
			    uint32_t in_flight, bool exempt)
{
	if (in_flight < share->in_flight || exempt != share->exempt)
		budget->blocked = false;
	budget->in_flight -= counted(share);
	*share = (struct mroce_budget_share){in_flight, exempt};
	budget->in_flight += counted(share);
}

void mroce_budget_expire(struct mroce_budget *budget, uint64_t now)
{
	budget->blocked &= budget->trickle_at > now;
}
